"""`accelerate launch examples/train.py`, in real processes."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

from mm_attr import evaluate, load_catalogue
from mm_attr.data.splits import validation_split
from mm_attr.data.synthetic import LAYOUT, draw_catalogue

EXAMPLE = Path(__file__).parents[1] / "examples" / "train.py"

# Imported at start-up by each launched process, to note what that process does.
SPY = """
import os
if "LOCAL_RANK" in os.environ:
    from mm_attr.features.cache import FeatureCache
    from mm_attr.jobs import train
    from mm_attr.training import output

    train.CROSS_VALIDATE_BELOW_ROWS = 0  # take the path of a large catalogue

    def noting(function, describe):
        def wrapper(*args):
            with open(f"events-{os.environ['RANK']}", "a") as file:
                file.writelines(event + "\\n" for event in describe(*args))
            return function(*args)
        return wrapper

    FeatureCache.write = noting(FeatureCache.write, lambda cache, vectors: vectors)
    output.install_model = noting(output.install_model, lambda *_: ["saved"])
"""


def test_two_processes(backbone, tmp_path, fresh_catalogue):
    catalogue = draw_catalogue(tmp_path, products=135, seed=2)
    held_out = len(validation_split(load_catalogue(catalogue, LAYOUT))["validation"])
    assert held_out % 2  # so that one process has to pad its last batch
    (tmp_path / "sitecustomize.py").write_text(SPY)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
    ]
    launch += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    arguments = ["--attributes", ",".join(LAYOUT.attributes), "--backbone", backbone, "--epochs=12"]
    environment = {
        "ACCELERATE_USE_CPU": "true",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
        "HF_ASSETS_CACHE": str(tmp_path / "assets"),
        "PYTHONPATH": str(tmp_path),
    }
    result = subprocess.run(
        [*launch, EXAMPLE, catalogue, *arguments, "--out=model"],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert result.stdout.count("Full-chain accuracy") == 1

    config = json.loads((tmp_path / "model" / "config.json").read_text())
    assert config["recipe"]["processes"] == 2
    assert set(re.findall(r"'eval_rows': (\d+)", result.stderr)) == {str(held_out)}
    assert evaluate(fresh_catalogue, tmp_path / "model")["attribute_accuracy"]["type"] > 0.6

    first, second = ((tmp_path / f"events-{rank}").read_text().split() for rank in (0, 1))
    assert (first.pop(), "saved" in second) == ("saved", False)
    assert min(len(first), len(second)) > 50
    assert len(first + second) == len(set(first + second)) == 135
