"""What every timing needs: a stopwatch, and a cold start."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch


def timed[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def seconds(work: Callable[[], object]) -> float:
    return timed(work)[1]


@contextmanager
def empty_feature_cache() -> Iterator[None]:
    """Start this process and its children cold. huggingface_hub reads the variable on import."""
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("huggingface_hub.constants.HF_ASSETS_CACHE", folder),
        patch.dict(os.environ, HF_ASSETS_CACHE=folder),
    ):
        yield
        if not any(Path(folder).rglob("*.sqlite")):
            raise RuntimeError("The features went to another cache, which may have been warm.")
