"""Lending a training run the state that libraries keep for the whole process."""

import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from accelerate.state import AcceleratorState, GradientState, PartialState

from mm_attr.encoders.processes import is_launched

_LENT = threading.RLock()


@contextmanager
def borrowed_state() -> Iterator[None]:
    """Put back the random generators and accelerate's settings. Threads take turns.

    `Trainer` reseeds and resets them whatever it is told, and dropout has no generator of its own.
    """
    with _LENT, torch.random.fork_rng(range(torch.cuda.device_count())), ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        # A launch's own state has to last, as it holds the connections between the processes.
        for kind in [AcceleratorState, GradientState, *([] if is_launched() else [PartialState])]:
            state = kind._shared_state  # accelerate has no public way to set it aside
            restore.callback(state.update, dict(state))
            restore.callback(state.clear)
            state.clear()
        yield
