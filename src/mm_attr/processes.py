"""The hardware, and the other processes of an accelerate launch."""

from datetime import timedelta

import torch
from accelerate import PartialState

# The others wait while one process downloads photos, which can take hours.
WAIT_LIMIT = timedelta(hours=48)


def start_processes() -> PartialState:
    """Return the launch's state. Without a launch, it describes this one process."""
    return PartialState(cpu=not torch.cuda.is_available(), timeout=WAIT_LIMIT)


def has_native_bf16(device: str = "cpu") -> bool:
    """Say whether the device multiplies bfloat16 itself. Emulating it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    cpu = torch.cpu.get_capabilities()
    return bool(cpu.get("avx512_bf16") or cpu.get("amx_bf16"))


def keep_freed_memory() -> None:
    """Have glibc reuse activations' memory, and not map it afresh for each layer.

    It keeps freed blocks up to the size of the largest that it has seen, if that is under 32 MiB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)
