"""A frozen pretrained transformer from the Hub or a folder."""

import os
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor
from transformers import AutoModel

from mm_attr.encoders.hardware import half_precision
from mm_attr.encoders.interface import PhotoEncoder
from mm_attr.encoders.weights import weights_digest
from mm_attr.hub.folders import apply_umask


class Tower(PhotoEncoder):
    """A photo's features are the mean and the maximum of two layers, then the pooled vector."""

    family: ClassVar[str]  # the `model_type` in its config
    pixel_scale: ClassVar[tuple[tuple[float, ...], ...]]  # the mean and spread that it trained on
    first_patch: ClassVar = 0

    def __init__(self, name: str | os.PathLike[str]) -> None:
        super().__init__()
        # Rounded on every machine, so that a model has one fingerprint. Loading it as bfloat16
        # would make that every thread's default type for a moment.
        self.model: Any = AutoModel.from_pretrained(name, dtype=torch.float32).bfloat16().eval()
        if not half_precision():
            self.model.float()

    def save(self, folder: Path) -> None:
        rounded = {name: weight.bfloat16() for name, weight in self.model.state_dict().items()}
        self.model.save_pretrained(folder, state_dict=rounded)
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
