"""The other processes of an accelerate launch."""

import os
from contextlib import nullcontext
from datetime import timedelta
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

# The others wait while one process downloads photos, which can take hours.
WAIT_LIMIT = timedelta(hours=48)
SIZE_VARIABLES = ("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")


class Alone:
    """Stands in for accelerate's state, which is one for the process and would outlast a call."""

    num_processes, process_index, is_main_process, is_local_main_process = 1, 0, True, True
    wait_for_everyone = local_main_process_first = nullcontext

    def __init__(self) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def is_launched() -> bool:
    return any(os.environ.get(name, "1") != "1" for name in SIZE_VARIABLES)


def start_processes() -> Any:
    if is_launched():
        return PartialState(cpu=not torch.cuda.is_available(), timeout=WAIT_LIMIT)
    return Alone()


def from_first_process(value: Any) -> Any:
    return broadcast_object_list([value])[0] if is_launched() else value


def from_every_process(values: list[Any]) -> list[Any]:
    return gather_object(values) if is_launched() else values
