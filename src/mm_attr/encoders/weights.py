"""Named tensors: telling them apart, and grouping them by a prefix."""

import hashlib
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from mm_attr.encoders.hardware import half_precision

SAMPLED_WEIGHTS = 10_007

Tensors = dict[str, Tensor]


def weights_digest(weights: nn.Module | Tensors, *settings: object) -> str:
    """Return a digest that changes with any weight, and with the `repr` of any setting."""
    digest = hashlib.sha256(repr(list(settings)).encode())
    for tensor in (weights.state_dict() if isinstance(weights, nn.Module) else weights).values():
        digest.update(tensor.to("cpu", torch.float32).contiguous().numpy().data)
    return digest.hexdigest()[:32]


def frozen_digest(model: nn.Module, *settings: object) -> str:
    """Digest a sample of each tensor of a pretrained model. Training changes whole tensors."""
    samples = {
        n: x.flatten()[:: 1 + x.numel() // SAMPLED_WEIGHTS] for n, x in model.state_dict().items()
    }
    return weights_digest(samples, *settings)


def rounded(model: nn.Module) -> nn.Module:
    """Round a frozen model to bfloat16 on every machine, so that it has one fingerprint."""
    model.bfloat16().eval()
    return model if half_precision() else model.float()


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def unprefixed(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    """Return the tensors whose names start with `prefix`, without it."""
    return {n.removeprefix(prefix): x for n, x in tensors.items() if n.startswith(prefix)}
