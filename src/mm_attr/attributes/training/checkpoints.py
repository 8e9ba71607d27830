"""Where a run keeps its checkpoints, and which one it resumes from."""

import json
from contextlib import suppress
from pathlib import Path

from mm_attr.hub.folders import CHECKPOINTS


def run_folder(out: Path, fingerprint: str) -> Path:
    return out / CHECKPOINTS / f"run-{fingerprint}"


def last_checkpoint(run: Path) -> str | None:
    """Return the newest checkpoint that was written to its end."""
    steps = {}
    for state in run.glob("checkpoint-*/trainer_state.json"):  # Trainer writes this file last
        with suppress(ValueError):
            steps[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
    return steps[max(steps)] if steps else None
