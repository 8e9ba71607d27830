"""Pictures that show no product: blank ones, and those that unrelated products share."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
from datasets import Dataset
from PIL import Image

from mm_attr.catalogue.dataset import products_in
from mm_attr.catalogue.photos.opening import photo_bytes
from mm_attr.errors import PhotoError
from mm_attr.schema.product import TEXT_SEPARATOR, Product
from mm_attr.schema.values import fold

NOISE, LIGHT = 4, 180  # in levels of 255
MAX_WRITTEN_ROWS = 0.25  # a line or two of text
SAMPLE_SIZE, MIN_UNRELATED = 400, 4


def is_blank(photo: Image.Image) -> bool:
    """Say whether it is black, or light grey with at most some writing. A swatch is neither."""
    pixels = np.asarray(photo)
    if np.ptp(pixels[::4, ::4], axis=2).max() > NOISE:
        return False
    grey = pixels[..., 1].astype(np.int16)
    written = (np.abs(np.diff(grey, axis=0)) > NOISE).any(axis=1)
    is_plain = np.median(grey) >= LIGHT or not (grey % 255).any()
    return bool(is_plain and written.sum() <= MAX_WRITTEN_ROWS * len(grey))


def _identity(photo: Any) -> object:
    with suppress(PhotoError):
        return hashlib.sha256(photo_bytes(photo)).digest()
    return photo if isinstance(photo, str) else object()  # a URL, or a file that is missing


@dataclass
class Placeholders:
    shared: set[object]

    @classmethod
    def find(cls, products: Iterable[tuple[str, Any]]) -> Placeholders:
        """Look among a sample of (text, main photo), which does not depend on their order."""
        with_photos = (each for each in products if each[1])
        titles = defaultdict[object, list[set[str]]](list)
        for text, photo in heapq.nsmallest(
            SAMPLE_SIZE, with_photos, lambda p: crc32(p[0].encode())
        ):
            words, others = (
                set(fold(text.partition(TEXT_SEPARATOR)[0]).split()),
                titles[_identity(photo)],
            )
            if words and all(
                2 * len(words & other) < min(len(words), len(other)) for other in others
            ):
                others.append(words)
        return cls({identity for identity, each in titles.items() if len(each) >= MIN_UNRELATED})

    def has(self, photo: Any) -> bool:
        return bool(self.shared and photo) and _identity(photo) in self.shared

    def removed_from(self, product: Product) -> Product:
        if not self.shared:
            return product
        return replace(product, photos=[photo for photo in product.photos if not self.has(photo)])


def without_placeholders(products: Dataset) -> Dataset:
    rows = products_in(products.select_columns(["text", "image"]))
    placeholders = Placeholders.find((product.text, product.photo) for product in rows)
    if not placeholders.shared:
        return products
    return products.map(
        lambda photo: {"image": None if placeholders.has(photo) else photo},
        input_columns="image",
        features=products.features,
        keep_in_memory=True,
    )
