"""Sizing photos for the backbone."""

import math
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision import transforms

from mm_attr.catalogue.photos.locations import photo_name
from mm_attr.catalogue.photos.opening import WHITE, open_photo
from mm_attr.catalogue.photos.placeholders import is_blank
from mm_attr.errors import InputError, PhotoError
from mm_attr.schema.product import Photo

MAX_SIDE, MIN_SIDE, SIDE_STEP = 192, 32, 16
FULL_SIZE = (224, 224)
CPU_BATCH_PIXELS = 32 * 80 * 64  # larger batches fall out of the CPU's cache
GPU_BATCH_PHOTOS = 256


def choose_image_size(photos: Sequence[Image.Image]) -> tuple[int, int]:
    """Return the typical (height, width), reduced to `MAX_SIDE`. Enlarging adds cost, no detail."""
    height = median(photo.height for photo in photos)
    width = median(photo.width for photo in photos)
    scale = min(1.0, MAX_SIDE / max(height, width))

    def rounded(side: float) -> int:
        return max(MIN_SIDE, round(side * scale / SIDE_STEP) * SIDE_STEP)

    return rounded(height), rounded(width)


def as_photo(photo: Any) -> Photo | None:
    """Turn an array or a tensor, with its channels first or last, into a PIL image."""
    if isinstance(photo, torch.Tensor):
        photo = (
            photo.detach().cpu().float().numpy()
            if photo.is_floating_point()
            else photo.cpu().numpy()
        )
    if not isinstance(photo, np.ndarray):
        return photo
    if photo.dtype.kind == "f" and photo.max() <= 1:
        photo = photo * 255
    if photo.ndim not in (2, 3) or not 0 <= photo.min() <= photo.max() <= 255:
        raise InputError("A photo's array has 2 or 3 dimensions, and values in 0..1 or 0..255.")
    is_first = photo.ndim == 3 and photo.shape[0] in (1, 3, 4) and photo.shape[2] > 4
    pixels = (np.moveaxis(photo, 0, -1) if is_first else photo).round().astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def load_photo(
    photo: Photo, size: Sequence[int], *, augment: bool = False, name: Photo | None = None
) -> Image.Image:
    """Open a photo at a (height, width), or raise `PhotoError`."""
    # Random crops zoom in, so they need every pixel.
    return fit_photo(open_photo(photo, None if augment else max(size), name), size, augment)


def load_product_photo(photo: Photo, size: Sequence[int], name: Photo | None = None) -> Image.Image:
    """As `load_photo`, and a blank picture is an error too."""
    if is_blank(fitted := load_photo(photo, size, name=name)):
        raise PhotoError(f"Nothing is shown in {photo_name(photo if name is None else name)}.")
    return fitted


def fit_photo(photo: Image.Image, size: Sequence[int], augment: bool = False) -> Image.Image:
    """Fit the whole photo on a white (height, width) canvas, or crop and flip it at random."""
    height, width = size
    if augment:
        crop = transforms.RandomResizedCrop((height, width), scale=(0.08, 1), ratio=(3 / 4, 4 / 3))
        return transforms.RandomHorizontalFlip()(crop(photo))
    scale = min(width / photo.width, height / photo.height)
    inner = (max(1, round(photo.width * scale)), max(1, round(photo.height * scale)))
    canvas = Image.new("RGB", (width, height), WHITE)
    corner = (round((width - inner[0]) / 2), round((height - inner[1]) / 2))
    canvas.paste(photo.resize(inner, Image.Resampling.BILINEAR), corner)
    return canvas


def stack_photos(photos: Sequence[Image.Image | None], size: Sequence[int]) -> torch.Tensor:
    """Return fitted photos as `[batch, 3, height, width]` in 0..1, with zeros for None."""
    pixels = np.zeros((len(photos), *size, 3), dtype=np.uint8)
    for row, photo in enumerate(photos):
        if photo is not None:
            pixels[row] = np.asarray(photo)
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255


def zeros_where_absent(features: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
    """Spread the features of the photos that exist over a row for each product."""
    if len(features) == len(present):
        return features
    return features.new_zeros(len(present), features.shape[1]).index_put((present,), features)


def run_in_batches(
    network: Callable[[torch.Tensor], torch.Tensor],
    photos: Sequence[Image.Image],
    device: torch.device,
    cpu_batch: int | None = None,
) -> torch.Tensor:
    """Return a network's vectors for one or more fitted photos, on the CPU."""
    size = photos[0].height, photos[0].width
    count = cpu_batch or _photos_a_batch(math.prod(size))
    count = count if device.type == "cpu" else GPU_BATCH_PHOTOS
    batches = (stack_photos(photos[i : i + count], size) for i in range(0, len(photos), count))
    return torch.cat([network(pixels.to(device)).cpu() for pixels in batches])


def _photos_a_batch(pixels: int) -> int:
    # The activations of several full-size photos would be mapped afresh by each layer.
    return CPU_BATCH_PIXELS // pixels if pixels < math.prod(FULL_SIZE) else 1
