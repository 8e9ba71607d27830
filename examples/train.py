"""Train on one process, several GPUs or several machines.

    accelerate launch examples/train.py
    accelerate launch examples/train.py products.csv --attributes type,colour --out model

It takes the arguments of `mm-attr train`, and builds the network unless `--preset` says otherwise.
Without any, it trains on a synthetic catalogue.
"""

import sys
from pathlib import Path

from mm_attr.cli import main
from mm_attr.encoders.processes import start_processes
from mm_attr.workflows.demo.drawings import LAYOUT
from mm_attr.workflows.demo.run import draw_demo_catalogue


def demo_arguments() -> list[str]:
    folder, processes = Path("mm-attr-demo"), start_processes()
    if processes.is_local_main_process:
        print("Training on a synthetic catalogue: its scores mean nothing.", file=sys.stderr)
        draw_demo_catalogue(folder)
    processes.wait_for_everyone()
    catalogue, model = str(folder / "catalogue.csv"), str(folder / "model")
    return [catalogue, "--attributes", ",".join(LAYOUT.attributes), "--out", model]


if __name__ == "__main__":
    main(["train", "--preset", "fast", *(sys.argv[1:] or demo_arguments())])
