import json
import shutil
import subprocess
import sys

import pytest
from support import read_products

import mm_attr


def test_importing_and_help_leave_the_heavy_libraries_alone():
    program = (
        "import sys, mm_attr.cli\n"
        "mm_attr.cli.app(['train', '--help'], standalone_mode=False)\n"
        "assert not {'torch', 'transformers', 'datasets'} & set(sys.modules)"
    )
    assert b"--attributes" in subprocess.check_output([sys.executable, "-c", program])


def test_every_public_name_exists():
    assert all(getattr(mm_attr, name).__name__ == name for name in mm_attr.__all__)


def test_demo(command, tmp_path):
    printed = command("demo", "--out", tmp_path)
    assert "synthetic" in printed
    assert "accuracy" not in printed
    assert len(read_products(tmp_path / "filled.csv")) == 150
    assert "Precision against coverage" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--attributes", "size"], "no column 'size'"),
        ([], "--attributes"),
        (["--attributes", "type", "--text", "type"], "both an input and an attribute"),
        (["--attributes", "type", "--head", "tree"], "--head is one of"),
        (["--attributes", "type", "--backbone", "nothing"], "backbone 'nothing'"),
        (["--attributes", "type", "--epochs", "0"], "--epochs"),
        (["--corpus", "ebay"], "--corpus is"),
    ],
)
def test_a_mistake_in_training_is_one_line(command, catalogue, tmp_path, options, message):
    assert message in command("train", catalogue, "--out", tmp_path / "m", *options, fails=True)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize("name", ["train", "demo"])
def test_other_files_are_not_overwritten(command, catalogue, tmp_path, name):
    (tmp_path / "README.md").write_text("mine")
    arguments = [catalogue, "--attributes", "type"] if name == "train" else []
    assert "empty folder" in command(name, *arguments, "--out", tmp_path, fails=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_empty_file(command, model_folder, tmp_path):
    (tmp_path / "empty.csv").touch()
    arguments = [tmp_path / "empty.csv", "--model", model_folder, "--out", tmp_path / "out.csv"]
    assert "is empty" in command("fill", *arguments, fails=True)


def edit_config(folder, **fields):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | fields))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "There is no model at"),
        (lambda folder: (folder / "config.json").unlink(), "it has no config.json"),
        (lambda folder: edit_config(folder, model_type="bert"), "not an mm_attr model"),
        (lambda folder: edit_config(folder, format_version=99), "newer mm_attr"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "Cannot load the model"),
        (lambda folder: (folder / "spiece.model").unlink(), "spiece.model"),
        (lambda folder: (folder / "ngrams.json").unlink(), "ngrams.json"),
        (lambda folder: (folder / "processor_config.json").unlink(), "processor"),
    ],
)
def test_a_folder_that_is_not_a_model(command, model_folder, catalogue, tmp_path, damage, message):
    damage(folder := shutil.copytree(model_folder, tmp_path / "model"))
    assert message in command("evaluate", catalogue, "--model", folder, fails=True)


def test_a_push_that_cannot_connect_is_one_line(command, model_folder):
    assert "hf auth login" in command("push", model_folder, "shop/model", fails=True)  # offline


def test_a_catalogue_without_labels_cannot_be_scored(command, model_folder, tmp_path):
    (tmp_path / "new.csv").write_text("title\nRed skirt\n")
    arguments = [tmp_path / "new.csv", "--model", model_folder]
    assert "nothing to score" in command("evaluate", *arguments, fails=True)
