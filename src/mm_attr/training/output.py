"""The output folder: its checkpoints during a run, and the model at the end."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from mm_attr.errors import InputError
from mm_attr.hub.publish import write_model_folder
from mm_attr.models.base import AttributeModel
from mm_attr.processing.processor import AttributeProcessor

CHECKPOINTS = "checkpoints"


def check_output_folder(out: Path) -> None:
    """Refuse a folder in which the model's files could overwrite someone else's."""
    if not out.exists() or (out.is_dir() and set(os.listdir(out)) <= {CHECKPOINTS, ".DS_Store"}):
        return
    with suppress(OSError, ValueError, LookupError, TypeError):
        if json.loads((out / "config.json").read_bytes())["model_type"].startswith("mm_attr"):
            return
    raise InputError(f"{out} exists and is not a model. Give --out a new or an empty folder.")


def run_folder(out: Path, fingerprint: str) -> Path:
    return out / CHECKPOINTS / f"run-{fingerprint}"


def last_checkpoint(run: Path) -> str | None:
    """Return the newest checkpoint that was written to its end."""
    steps = {}
    for state in run.glob("checkpoint-*/trainer_state.json"):  # Trainer writes this file last
        with suppress(ValueError):
            steps[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
    return steps[max(steps)] if steps else None


def install_model(model: AttributeModel, processor: AttributeProcessor, out: Path) -> None:
    """Put the model in `out`, replacing an older one only once it is written, and tidy up."""
    staging = out / CHECKPOINTS / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    write_model_folder(model, processor, staging)
    for file in sorted(staging.iterdir(), key=lambda file: file.name != "config.json"):
        file.replace(out / file.name)
    for checkpoint in out.glob(f"{CHECKPOINTS}/run-*/checkpoint-*"):
        shutil.rmtree(checkpoint)
    for folder in [staging, *out.glob(f"{CHECKPOINTS}/run-*"), out / CHECKPOINTS]:
        with suppress(OSError):  # a logger's files stay
            folder.rmdir()
