"""The stopwatch of every benchmark."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def seconds(work: Callable[[], object]) -> float:
    return timed(work)[1]
