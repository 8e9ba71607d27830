"""A frozen pretrained transformer from the Hub or a folder."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel

from mm_attr.encoders.interface import PhotoEncoder
from mm_attr.encoders.weights import frozen_digest, rounded, weights_digest
from mm_attr.hub.folders import apply_umask

BLOCKS = 3


class Tower(PhotoEncoder):
    """A photo's features are the mean and the maximum of two layers, then the pooled vector."""

    family: str  # the `model_type` in its config
    pixel_scale: tuple[tuple[float, ...], ...]  # the mean and spread that it trained on
    first_patch = 0

    def __init__(self, name: str | os.PathLike[str]) -> None:
        super().__init__()
        # Loading it as bfloat16 would make that every thread's default type for a moment.
        self.model: Any = rounded(AutoModel.from_pretrained(name, dtype=torch.float32))

    def photo_half(self) -> PhotoHalf:
        return PhotoHalf(getattr(self.model, "vision_model", self.model), type(self))

    def save(self, folder: Path) -> None:
        halved = {name: weight.bfloat16() for name, weight in self.model.state_dict().items()}
        self.model.save_pretrained(folder, state_dict=halved)
        apply_umask(folder)

    def fingerprint(self) -> str:
        return weights_digest(self.model, self.family)

    @classmethod
    def scaled(cls, pixels: Tensor, dtype: torch.dtype) -> Tensor:
        mean, std = pixels.new_tensor(cls.pixel_scale)[..., None, None]
        return ((pixels - mean) / std).to(dtype)

    @classmethod
    def layers(cls, vision: Any, scaled: Tensor) -> Iterable[Tensor]:
        """Return each layer's `[batch, tokens, size]` states, and last the pooled vector's."""
        output = vision(pixel_values=scaled, output_hidden_states=True)
        return [*output.hidden_states[1:], output.pooler_output[:, None]]

    def forward(self, pixels: Tensor) -> Tensor:
        scaled = self.scaled(pixels, self.model.dtype)
        vision = getattr(self.model, "vision_model", self.model)
        output = vision(pixel_values=scaled, output_hidden_states=True)
        middle = output.hidden_states[2 * (len(output.hidden_states) - 1) // 3]
        layers = [x[:, self.first_patch :].float() for x in (middle, output.last_hidden_state)]
        pooled = [pool(layer, dim=1) for layer in layers for pool in (torch.mean, torch.amax)]
        return torch.cat([*pooled, output.pooler_output.float()], dim=1)


class PhotoHalf(PhotoEncoder):
    """A tower without its text half, which a model that has read its names no longer needs.

    A photo's features are `BLOCKS` unit vectors: the means of an early and a late layer, which
    still hold colour and texture, and then the pooled vector.
    """

    cpu_batch = 4

    def __init__(self, model: Any, kind: type[Tower]) -> None:
        super().__init__()
        self.model: Any = rounded(model)
        self.kind = kind
        self.size = BLOCKS * model.config.hidden_size

    def fingerprint(self) -> str:
        return frozen_digest(self.model, self.kind.family)

    def forward(self, pixels: Tensor) -> Tensor:
        *layers, pooled = self.kind.layers(self.model, self.kind.scaled(pixels, self.model.dtype))
        chosen = layers[(len(layers) - 1) // 3], layers[2 * (len(layers) - 1) // 3], pooled
        return torch.cat([functional.normalize(x.float().mean(dim=1)) for x in chosen], dim=1)
