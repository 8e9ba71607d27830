"""The output folder: its checkpoints during a run, and the model at the end."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mm_attr.errors import InputError
from mm_attr.hub.outputs import RECORDS, Output

CHECKPOINTS = "checkpoints"


class ModelFolder(Output):
    """Its record lies inside it, and so moves with it."""

    def __init__(self, path: str | os.PathLike[str], role: str, overwrite: bool = False) -> None:
        super().__init__(path, role, overwrite)
        self.home, self.record_name = self.target, "folder"

    def check_name(self) -> None:
        """Even --overwrite replaces nothing but a model of the same family."""
        out, ours = self.path, {CHECKPOINTS, RECORDS, ".DS_Store"}
        if not out.exists() or (out.is_dir() and set(os.listdir(out)) <= ours):
            return
        with suppress(OSError, ValueError, LookupError, TypeError):
            kind = json.loads((out / "config.json").read_bytes())["model_type"]
            if kind.startswith("mm_attr") and kind.endswith("search") == ("search" in self.role):
                return
        raise InputError(
            f"{out} exists and is not a model of this kind. Give --out a new or an empty folder."
        )

    def _replaced_names(self, recorded: set[str]) -> set[str]:
        return {"config.json", *recorded}

    def install(self, write: Callable[[Path], None]) -> None:
        """Put the model in place, replacing an older one only once it is written, and tidy up."""
        out, staging = self.home, self.home / CHECKPOINTS / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        write(staging)
        files = {f.relative_to(staging).as_posix(): f for f in staging.rglob("*") if f.is_file()}
        with self._recording(files):
            for file in sorted(staging.iterdir(), key=lambda file: file.name != "config.json"):
                if file.is_dir():
                    shutil.rmtree(out / file.name, ignore_errors=True)
                elif (out / file.name).exists():
                    shutil.copymode(out / file.name, file)
                file.replace(out / file.name)
        for checkpoint in out.glob(f"{CHECKPOINTS}/run-*/checkpoint-*"):
            shutil.rmtree(checkpoint)
        for folder in [staging, *out.glob(f"{CHECKPOINTS}/run-*"), out / CHECKPOINTS]:
            with suppress(OSError):  # a logger's files stay
                folder.rmdir()


def apply_umask(folder: Path) -> None:
    """safetensors writes for the owner alone. Reading the umask would change it for a moment."""
    for weights in folder.glob("*.safetensors"):
        shutil.copymode(folder / "config.json", weights)
