"""A frozen pretrained transformer from the Hub or a folder."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel

from mm_attr.encoders.interface import PhotoEncoder
from mm_attr.encoders.weights import rounded, weights_digest
from mm_attr.hub.folders import apply_umask

POOLED_BLOCKS = 5  # of equal size, in a photo's features


class Tower(PhotoEncoder):
    """A photo's features are the mean and the maximum of two layers, then the pooled vector."""

    family: str  # the `model_type` in its config
    pixel_scale: tuple[tuple[float, ...], ...]  # the mean and spread that it trained on
    first_patch = 0

    def __init__(self, name: str | os.PathLike[str]) -> None:
        super().__init__()
        # Loading it as bfloat16 would make that every thread's default type for a moment.
        self.model: Any = rounded(AutoModel.from_pretrained(name, dtype=torch.float32))

    def photo_half(self) -> "PhotoHalf":
        return PhotoHalf(getattr(self.model, "vision_model", self.model), type(self))

    def save(self, folder: Path) -> None:
        halved = {name: weight.bfloat16() for name, weight in self.model.state_dict().items()}
        self.model.save_pretrained(folder, state_dict=halved)
        apply_umask(folder)

    def fingerprint(self) -> str:
        return weights_digest(self.model, self.family)

    def forward(self, pixels: Tensor) -> Tensor:
        mean, std = pixels.new_tensor(self.pixel_scale)[..., None, None]
        scaled = ((pixels - mean) / std).to(self.model.dtype)
        vision = getattr(self.model, "vision_model", self.model)
        output = vision(pixel_values=scaled, output_hidden_states=True)
        middle = output.hidden_states[2 * (len(output.hidden_states) - 1) // 3]
        layers = [x[:, self.first_patch :].float() for x in (middle, output.last_hidden_state)]
        pooled = [pool(layer, dim=1) for layer in layers for pool in (torch.mean, torch.amax)]
        return torch.cat([*pooled, output.pooler_output.float()], dim=1)


class PhotoHalf(Tower):
    """A tower without its text half, which a model that has read its names no longer needs."""

    def __init__(self, model: Any, kind: type[Tower]) -> None:
        PhotoEncoder.__init__(self)
        self.model, self.size = rounded(model), POOLED_BLOCKS * model.config.hidden_size
        self.family, self.pixel_scale = kind.family, kind.pixel_scale
        self.first_patch = kind.first_patch
