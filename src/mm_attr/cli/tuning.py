"""Settings for the command's own process, which the library must not make in a host's."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

FULL_COLLECTION_INTERVAL = 1000  # Python's is 10


@contextmanager
def rare_full_collections() -> Iterator[None]:
    """Each one walks all the objects of torch and transformers, and halts every thread."""
    young, middle, full = gc.get_threshold()
    gc.set_threshold(young, middle, max(full, FULL_COLLECTION_INTERVAL))
    try:
        yield
    finally:
        gc.set_threshold(young, middle, full)
