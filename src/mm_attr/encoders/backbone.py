"""A timm network as a source of photo features."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mm_attr.encoders.interface import PhotoEncoder
from mm_attr.encoders.weights import weights_digest
from mm_attr.errors import download_error

SMALL_BACKBONE = "mobilenetv3_large_100.ra_in1k"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
GRID_STRIDE = 16  # the end of ResNet-50's third stage, where the paper stops
MAX_GRID_SIDE = 5
COLOUR_LEVELS, COLOUR_BANDS = 6, 3
# Families in which a BatchNorm that is listed after a convolution also runs straight after it.
FOLDABLE = ("efficientnet", "mobilenetv3", "resnet18", "resnet50")


@dataclass
class BackboneConfig:
    """Without `summaries`, the features are the paper's grid and nothing else."""

    backbone: str
    image_mean: Sequence[float] = IMAGENET_MEAN
    image_std: Sequence[float] = IMAGENET_STD
    grid_shape: Sequence[int] = (MAX_GRID_SIDE, MAX_GRID_SIDE)
    summaries: bool = True
    finetune_backbone: bool = False


class Backbone(PhotoEncoder):
    """A photo's vector is `summary_size` summary values, then a grid of cells with `channels` each.

    It is built without weights, which `post_init` would overwrite; `load_weights` fetches them.
    """

    def __init__(self, config: BackboneConfig) -> None:
        super().__init__()
        self.config = config
        self.network = _create(config.backbone)
        strides = self.network.feature_info.reduction()
        self.grid_stage = max((i for i, s in enumerate(strides) if s <= GRID_STRIDE), default=0)
        self.stages = self.network.feature_info.out_indices
        if not config.summaries:
            self.stages = self.stages[: self.grid_stage + 1]
            self.network = _create(config.backbone, out_indices=self.stages)
        channels = self.network.feature_info.channels()
        self.channels = channels[self.grid_stage]
        histogram_size = COLOUR_BANDS * COLOUR_LEVELS**3
        self.pooled_size = sum(channels)
        self.summary_size = self.pooled_size + histogram_size if config.summaries else 0
        # Without summaries the grid follows the photo's size, and one cell is the least.
        cells = math.prod(config.grid_shape) if config.summaries else 1
        self.min_size = self.summary_size + cells * self.channels
        self.freeze()

    def freeze(self) -> None:
        self.requires_grad_(self.config.finetune_backbone)
        self.eval()

    def train(self, mode: bool = True) -> Backbone:
        # BatchNorm keeps ImageNet's statistics even when fine-tuned: batches of photos are small.
        return super().train(False)

    def load_weights(self, name: str) -> None:
        pretrained = _create(name, pretrained=True, out_indices=self.stages)
        self.network.load_state_dict(pretrained.state_dict())

    def fingerprint(self) -> str:
        config = self.config
        settings = [config.backbone, config.summaries, *config.grid_shape]
        return weights_digest(self, *settings, *config.image_mean, *config.image_std)

    @torch.no_grad()
    def for_inference(self) -> Backbone:
        """Fold each BatchNorm into the convolution before it."""
        if self.config.finetune_backbone or self.config.backbone.split("_")[0] not in FOLDABLE:
            return self
        folded = copy.deepcopy(self)
        for module in list(folded.modules()):
            for (first, conv), (second, norm) in pairwise(list(module.named_children())):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(module, first, fuse_conv_bn_eval(conv, norm))
                    setattr(module, second, getattr(norm, "act", nn.Identity()))
        return folded.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> Tensor:
        # Whole rows are scaled at once, which is far quicker than three channels at a time.
        scale = pixels.new_tensor([self.config.image_mean, self.config.image_std])
        mean, std = scale.repeat(1, pixels.shape[3]).view(2, -1, 3).unbind()
        stages = self.network(((pixels.permute(0, 2, 3, 1) - mean) / std).permute(0, 3, 1, 2))
        if getattr(self.network, "output_fmt", None) == "NHWC":
            stages = [stage.permute(0, 3, 1, 2) for stage in stages]
        grid = stages[self.grid_stage]
        if self.config.summaries:
            rows, columns = self.config.grid_shape
            grid = functional.adaptive_avg_pool2d(grid, (rows, columns))
        parts = [grid.permute(0, 2, 3, 1).flatten(1)]
        if self.config.summaries:
            parts[:0] = [*(stage.mean(dim=(2, 3)) for stage in stages), colour_histograms(pixels)]
        return torch.cat(parts, dim=1)


def colour_histograms(pixels: Tensor) -> Tensor:
    """Soft RGB histograms of the top, middle and bottom of the photo's centre.

    ImageNet features are trained to ignore shade, and a catalogue tells navy from blue.
    """
    height, width = pixels.shape[2:]
    margin = width // 6
    rows = torch.arange(16 * COLOUR_BANDS, device=pixels.device) * height // (16 * COLOUR_BANDS)
    columns = margin + torch.arange(24, device=pixels.device) * (width - 2 * margin) // 24
    centre = pixels[:, :, rows[:, None], columns]
    # Pixels stay in the last dimension, where the arithmetic is vectorised.
    bands = centre.contiguous().view(-1, 3, COLOUR_BANDS, 1, 16 * 24) * (COLOUR_LEVELS - 1)
    levels = torch.arange(COLOUR_LEVELS, dtype=pixels.dtype, device=pixels.device)[:, None]
    red, green, blue = (1 - (bands - levels).abs()).clamp(min=0).unbind(dim=1)
    counts = (red[:, :, :, None] * green[:, :, None]).flatten(2, 3) @ blue.transpose(2, 3)
    return (counts / bands.shape[-1]).sqrt().flatten(1)


def feature_statistics(sample: Tensor) -> tuple[Tensor, Tensor]:
    """Return each feature's mean and spread. A floor keeps a rare one from dominating later."""
    return sample.mean(dim=0), sample.std(dim=0, correction=0) + 0.02


def grid_shape(image_size: Sequence[int]) -> list[int]:
    return [min(MAX_GRID_SIDE, side // GRID_STRIDE) for side in image_size]


def describe_backbone(name: str) -> tuple[dict[str, Any], tuple[int, int] | None]:
    """Return the config fields for a timm model, and its input size if it accepts only one."""
    with torch.device("meta"):
        known = _create(name).pretrained_cfg
    fields = {
        "backbone": known["architecture"],  # `name` may be a local folder, which will move
        "image_mean": list(known["mean"]),
        "image_std": list(known["std"]),
    }
    return fields, tuple(known["input_size"][1:]) if known.get("fixed_input_size") else None


def _create(name: str, **options: Any) -> Any:
    try:
        return timm.create_model(name, features_only=True, **options)
    except (RuntimeError, OSError) as error:
        cure = "Give a timm model that this machine can download, or local-dir:FOLDER."
        raise download_error(f"the backbone {name!r}", error, cure) from error
