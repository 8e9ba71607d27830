"""Sizing photos for the backbone."""

from collections.abc import Sequence
from statistics import median

import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision import transforms

from mm_attr.images import WHITE

MAX_SIDE, MIN_SIDE, SIDE_STEP = 192, 32, 16
FULL_SIZE = (224, 224)


def choose_image_size(photos: Sequence[Image.Image]) -> tuple[int, int]:
    """Return the typical (height, width), reduced to `MAX_SIDE`. Enlarging adds cost, no detail."""
    height = median(photo.height for photo in photos)
    width = median(photo.width for photo in photos)
    scale = min(1.0, MAX_SIDE / max(height, width))

    def rounded(side: float) -> int:
        return max(MIN_SIDE, round(side * scale / SIDE_STEP) * SIDE_STEP)

    return rounded(height), rounded(width)


def fit_photo(photo: Image.Image, size: Sequence[int], augment: bool = False) -> Image.Image:
    """Fit the whole photo on a white (height, width) canvas, or crop and flip it at random."""
    height, width = size
    if augment:
        crop = transforms.RandomResizedCrop((height, width), scale=(0.08, 1), ratio=(3 / 4, 4 / 3))
        return transforms.RandomHorizontalFlip()(crop(photo))
    scale = min(width / photo.width, height / photo.height)
    inner = (max(1, round(photo.width * scale)), max(1, round(photo.height * scale)))
    resized = photo.resize(inner, Image.Resampling.BILINEAR)
    return ImageOps.pad(resized, (width, height), color=WHITE)


def stack_photos(photos: Sequence[Image.Image | None], size: Sequence[int]) -> torch.Tensor:
    """Return fitted photos as `[batch, 3, height, width]` in 0..1, with zeros for None."""
    pixels = np.zeros((len(photos), *size, 3), dtype=np.uint8)
    for row, photo in enumerate(photos):
        if photo is not None:
            pixels[row] = np.asarray(photo)
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
