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


def apply_umask(folder: Path) -> None:
    """safetensors writes for the owner alone. Reading the umask would change it for a moment."""
    for weights in folder.glob("*.safetensors"):
        shutil.copymode(folder / "config.json", weights)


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
