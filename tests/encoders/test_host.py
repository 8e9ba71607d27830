"""A notebook or a web server can call the library twice, and from two threads."""

import csv
import gc
import os
import random
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState, PartialState
from safetensors.torch import load_file
from support import FIXTURES

from mm_attr import fill, index_catalogue, load_catalogue, train, train_search
from mm_attr.catalogue.splits import validation_split
from mm_attr.encoders.host import borrowed_state
from mm_attr.search import SearchRecipe
from mm_attr.workflows.demo.drawings import LAYOUT


def host_state():
    with ThreadPoolExecutor(1) as new_thread:
        threads = torch.get_num_threads(), new_thread.submit(torch.get_num_threads).result()
    return {
        "generators": [
            random.getstate(),
            repr(np.random.get_state()[1].tolist()),
            np.random.get_state()[2],
            torch.get_rng_state().tolist(),
        ],
        "accelerate": [
            dict(k._shared_state) for k in (PartialState, AcceleratorState, GradientState)
        ],
        "torch": [threads, torch.get_default_dtype(), torch.is_grad_enabled(), torch.linspace],
        "python": [csv.field_size_limit(), gc.get_threshold(), os.getcwd(), sys.stdout],
        "environment": dict(os.environ),
    }


@pytest.fixture
def host():
    """A process with two threads and no accelerate state, whatever earlier tests have left."""
    with borrowed_state():
        random.seed(11)
        torch.set_num_threads(2)
        yield
        torch.set_num_threads(1)


@pytest.mark.usefixtures("host")
@pytest.mark.parametrize("has_accelerator", [False, True])
def test_the_host_is_left_as_it_was(has_accelerator, catalogue, backbone, tiny_recipe, tmp_path):
    if has_accelerator:
        Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=3)
    splits, before = validation_split(load_catalogue(catalogue, LAYOUT)), host_state()
    search = SearchRecipe("cca", vocabulary="glossary", backbone=backbone)
    for call in (
        lambda: train(splits, tmp_path / "model", recipe=tiny_recipe()),
        lambda: fill(catalogue, tmp_path / "model", tmp_path / "out.csv"),
        lambda: train_search(catalogue, tmp_path / "search", recipe=search),
        lambda: index_catalogue(catalogue, tmp_path / "search", tmp_path / "index"),
    ):
        call()
        assert host_state() == before


def test_two_threads_get_what_each_would_alone(catalogue, tiny_recipe, tmp_path):
    splits, saved = validation_split(load_catalogue(catalogue, LAYOUT)), FIXTURES / "format-1"

    def work(name):
        index_catalogue(catalogue, saved / "index" / "model", tmp_path / f"{name}-index")
        train(splits, tmp_path / name, recipe=tiny_recipe())
        fill(catalogue, tmp_path / name, tmp_path / f"{name}.csv", precision=0)
        review = (tmp_path / f"{name}.review.csv").read_text()
        return load_file(tmp_path / name / "model.safetensors"), review

    alone, before = work("alone"), host_state()
    with ThreadPoolExecutor(2) as pool:
        for weights, review in pool.map(work, ["first", "second"]):
            torch.testing.assert_close(weights, alone[0])
            assert review == alone[1]
    assert host_state() == before


def test_saved_files_get_the_users_umask(catalogue, predictor, tmp_path):
    usual = os.umask(0o027)
    try:
        predictor.save_pretrained(tmp_path / "model")
        index_catalogue(catalogue, FIXTURES / "format-1" / "index" / "model", tmp_path / "index")
    finally:
        os.umask(usual)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in tmp_path.rglob("*")}
    assert modes == {(True, 0o750), (False, 0o640)}
