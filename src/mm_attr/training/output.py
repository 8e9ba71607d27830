"""The output folder: its checkpoints during a run, and the model at the end."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mm_attr.errors import InputError

CHECKPOINTS = "checkpoints"


def check_output_folder(out: Path, for_search: bool = False) -> None:
    """Refuse a folder in which the model's files could overwrite anything but its own kind."""
    if not out.exists() or (out.is_dir() and set(os.listdir(out)) <= {CHECKPOINTS, ".DS_Store"}):
        return
    with suppress(OSError, ValueError, LookupError, TypeError):
        kind = json.loads((out / "config.json").read_bytes())["model_type"]
        if kind.startswith("mm_attr") and kind.endswith("search") == for_search:
            return
    raise InputError(
        f"{out} exists and is not a model of this kind. Give --out a new or an empty folder."
    )


def run_folder(out: Path, fingerprint: str) -> Path:
    return out / CHECKPOINTS / f"run-{fingerprint}"


def last_checkpoint(run: Path) -> str | None:
    """Return the newest checkpoint that was written to its end."""
    steps = {}
    for state in run.glob("checkpoint-*/trainer_state.json"):  # Trainer writes this file last
        with suppress(ValueError):
            steps[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
    return steps[max(steps)] if steps else None


def install(write: Callable[[Path], None], out: Path) -> None:
    """Put the model in `out`, replacing an older one only once it is written, and tidy up."""
    staging = out / CHECKPOINTS / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    write(staging)
    for file in sorted(staging.iterdir(), key=lambda file: file.name != "config.json"):
        if file.is_dir():
            shutil.rmtree(out / file.name, ignore_errors=True)
        file.replace(out / file.name)
    for checkpoint in out.glob(f"{CHECKPOINTS}/run-*/checkpoint-*"):
        shutil.rmtree(checkpoint)
    for folder in [staging, *out.glob(f"{CHECKPOINTS}/run-*"), out / CHECKPOINTS]:
        with suppress(OSError):  # a logger's files stay
            folder.rmdir()
