"""The device that computes, and its precision."""

from contextlib import AbstractContextManager

import torch


def has_native_bf16() -> bool:
    """Say whether the CPU multiplies bfloat16 itself. Emulating it is slower than float32."""
    cpu = torch.cpu.get_capabilities()
    return bool(cpu.get("avx512_bf16") or cpu.get("amx_bf16"))


def half_precision() -> str | None:
    """The 16-bit type that the GPU, or else the CPU, computes natively."""
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if has_native_bf16() else None


def reduced_precision(device: torch.device) -> AbstractContextManager[object]:
    """Compute in half precision on a GPU. A CPU keeps float32."""
    if device.type != "cuda":
        return torch.autocast("cpu", enabled=False)
    return torch.autocast("cuda", torch.bfloat16 if half_precision() == "bf16" else torch.float16)


def native_bf16(device: torch.device) -> AbstractContextManager[object]:
    """Compute in bfloat16 wherever that is quicker, on a CPU too."""
    is_native = half_precision() == "bf16" if device.type == "cuda" else has_native_bf16()
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)
