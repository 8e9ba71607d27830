"""Working through more products than memory holds."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

FULL_COLLECTION_INTERVAL = 1000  # Python's is 10

Item = TypeVar("Item")


def in_chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


@contextmanager
def rare_full_collections() -> Iterator[None]:
    """Each one walks all the objects of torch and transformers, and halts every thread."""
    young, middle, full = gc.get_threshold()
    gc.set_threshold(young, middle, max(full, FULL_COLLECTION_INTERVAL))
    try:
        yield
    finally:
        gc.set_threshold(young, middle, full)
