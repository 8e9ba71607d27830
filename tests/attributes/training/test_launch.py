"""`accelerate launch examples/train.py`, in real processes."""

import json
import re

from support import ROOT, launch_two

from mm_attr import evaluate, load_catalogue
from mm_attr.catalogue.splits import validation_split
from mm_attr.catalogue.variants import with_variant_groups
from mm_attr.workflows.demo.drawings import LAYOUT, draw_catalogue

EXAMPLE = ROOT / "examples" / "train.py"

# Imported at start-up by each launched process, to note what that process does.
SPY = """
import os
if "LOCAL_RANK" in os.environ:
    from mm_attr.attributes.training import members
    from mm_attr.encoders.cache import FeatureCache
    from mm_attr.hub import folders

    members.SMALL_CATALOGUE = 0  # take the path of a large catalogue

    def noting(function, describe):
        def wrapper(*args):
            with open(f"events-{os.environ['RANK']}", "a") as file:
                file.writelines(event + "\\n" for event in describe(*args))
            return function(*args)
        return wrapper

    FeatureCache.write = noting(FeatureCache.write, lambda cache, vectors: vectors)
    folders.ModelFolder.install = noting(folders.ModelFolder.install, lambda *_: ["saved"])
"""


def test_two_processes(backbone, tmp_path, fresh_catalogue):
    catalogue = draw_catalogue(tmp_path, products=135, seed=2)
    held_out = len(
        validation_split(with_variant_groups(load_catalogue(catalogue, LAYOUT)))["validation"]
    )
    assert held_out % 2  # so that one process has to pad its last batch
    (tmp_path / "sitecustomize.py").write_text(SPY)
    arguments = ["--attributes", ",".join(LAYOUT.attributes), "--backbone", backbone, "--epochs=12"]
    environment = {"HF_ASSETS_CACHE": str(tmp_path / "assets"), "PYTHONPATH": str(tmp_path)}
    result = launch_two(
        EXAMPLE, catalogue, *arguments, "--out=model", "--verbose", cwd=tmp_path, **environment
    )
    assert result.stdout.count("Full-chain accuracy") == 1

    config = json.loads((tmp_path / "model" / "config.json").read_text())
    assert config["recipe"]["processes"] == 2
    assert set(re.findall(r"'eval_rows': (\d+)", result.stderr)) == {str(held_out)}
    assert evaluate(fresh_catalogue, tmp_path / "model")["attribute_accuracy"]["type"] > 0.6

    first, second = ((tmp_path / f"events-{rank}").read_text().split() for rank in (0, 1))
    assert (first.pop(), "saved" in second) == ("saved", False)
    assert min(len(first), len(second)) > 50
    assert len(first + second) == len(set(first + second)) == 135
