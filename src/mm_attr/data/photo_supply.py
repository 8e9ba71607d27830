"""Making sure, before a long run, that a catalogue's photos can be had."""

import random
from collections.abc import Sequence
from typing import Any

from datasets import Dataset
from PIL import Image

from mm_attr.data.downloads import PhotoDownloader
from mm_attr.data.products import column_batches
from mm_attr.errors import InputError
from mm_attr.images import Photo, PhotoError, is_url, open_photo, try_photos
from mm_attr.problems import Problems

SAMPLE_SIZE = 100
MIN_FAILURES, MIN_FAILED_SHARE = 3, 0.9
SAMPLE_SIDE = 224


class PhotoSample:
    """An even sample of the photos in a stream of any length."""

    def __init__(self) -> None:
        self.photos: list[Photo] = []
        self._offered, self._generator = 0, random.Random(0)

    def offer(self, photo: Any) -> None:
        if photo:
            self._offered += 1
            is_full = len(self.photos) == SAMPLE_SIZE
            slot = self._generator.randrange(self._offered) if is_full else len(self.photos)
            if slot < SAMPLE_SIZE:
                self.photos[slot : slot + 1] = [photo]


def check_photos(photos: Sequence[Photo]) -> list[Image.Image]:
    """Open a sample of a catalogue's photos, and stop if nearly all of them fail."""
    sample = PhotoDownloader().fetch_all(photos[:: max(1, len(photos) // SAMPLE_SIZE)])
    results = try_photos(_open_small, sample)
    failures = [result for result in results if isinstance(result, PhotoError)]
    if len(failures) >= max(MIN_FAILURES, MIN_FAILED_SHARE * len(results)):
        raise InputError(
            f"{len(failures)} of {len(results)} sampled photos are unusable. {failures[0]} "
            "Check --image and --image-root, or go without photos with --inputs text."
        )
    return [result for result in results if isinstance(result, Image.Image)]


def _open_small(photo: Photo) -> Image.Image:
    image = open_photo(photo, SAMPLE_SIDE)
    image.thumbnail((SAMPLE_SIDE, SAMPLE_SIDE))  # the whole sample is held in memory
    return image


def sample_photos(products: Dataset) -> list[Photo]:
    """Return a hundred or so of the photos that `products` name, from all over the dataset."""
    named = [bool(photo) for batch in column_batches(products, "image") for photo in batch]
    rows = [row for row, has_photo in enumerate(named) if has_photo]
    return products.select(rows[:: max(1, len(rows) // SAMPLE_SIZE)])["image"][:] if rows else []


def download_photos(products: Dataset, problems: Problems) -> Dataset:
    """Replace photo URLs by downloaded files. A product whose download fails keeps its text."""
    if not any(is_url(photo) for batch in column_batches(products, "image") for photo in batch):
        return products
    downloader = PhotoDownloader()

    def fetch(photos: list[Any]) -> dict[str, list[Any]]:
        return {"image": problems.without_errors(downloader.fetch_all(photos))}

    return products.map(
        fetch,
        input_columns="image",
        batched=True,
        features=products.features,
        load_from_cache_file=False,  # a rerun tries the failures again
        new_fingerprint=f"{products._fingerprint[:32]}-photos",
        desc="Downloading photos",
    )
