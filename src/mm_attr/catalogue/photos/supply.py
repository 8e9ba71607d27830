"""Making sure, before a long run, that a catalogue's photos can be had."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from datasets import Dataset
from PIL import Image

from mm_attr.catalogue.dataset import column_batches
from mm_attr.catalogue.photos.downloads import PhotoDownloader
from mm_attr.catalogue.photos.locations import is_url
from mm_attr.catalogue.photos.opening import open_photo, try_photos
from mm_attr.catalogue.streams import in_chunks
from mm_attr.errors import InputError, PhotoError
from mm_attr.schema.problems import Problems
from mm_attr.schema.product import Photo, Product

SAMPLE_SIZE = 100
MIN_FAILURES, MIN_FAILED_SHARE = 3, 0.9
SAMPLE_SIDE = 224
DOWNLOADED_TOGETHER = 1024


def check_photos(photos: Iterable[Any], count: int) -> list[Image.Image]:
    """Open a hundred or so from all over a stream, and stop if nearly all of them fail.

    `count` is how many of the stream's entries name a photo.
    """
    spread = islice(filter(None, photos), 0, None, max(1, count // SAMPLE_SIZE))
    sample = PhotoDownloader().fetch_all(list(spread) if count else [])
    results = try_photos(_open_small, sample)
    failures = [result for result in results if isinstance(result, PhotoError)]
    if len(failures) >= max(MIN_FAILURES, MIN_FAILED_SHARE * len(results)):
        place = f"It should be in {failures[0].folder}. " if failures[0].folder else ""
        raise InputError(
            f"{len(failures)} of {len(results)} sampled photos are unusable. {failures[0]} {place}"
            "Check --image and --image-root, or go without photos with --inputs text."
        )
    return [result for result in results if isinstance(result, Image.Image)]


def _open_small(photo: Photo) -> Image.Image:
    image = open_photo(photo, SAMPLE_SIDE)
    image.thumbnail((SAMPLE_SIDE, SAMPLE_SIDE))  # the whole sample is held in memory
    return image


def check_product_photos(products: Dataset) -> list[Image.Image]:
    return check_photos(_photos(products), sum(map(bool, _photos(products))))


def has_photos(products: Dataset) -> bool:
    return any(_photos(products))


def _photos(products: Dataset) -> Iterator[Any]:
    return chain.from_iterable(column_batches(products, "image"))


def with_downloads(products: Iterable[Product], most: int) -> Iterator[Product]:
    """Keep `most` photos of each product, and replace a URL by its file or by a `PhotoError`."""
    downloader = PhotoDownloader()
    for chunk in in_chunks(products, DOWNLOADED_TOGETHER):
        fetched = iter(downloader.fetch_all([photo for p in chunk for photo in p.photos[:most]]))
        for product in chunk:
            yield replace(product, photos=tuple(islice(fetched, len(product.photos[:most]))))


def download_photos(products: Dataset, problems: Problems) -> Dataset:
    """Replace photo URLs by downloaded files. A product whose download fails keeps its text."""
    if not any(map(is_url, _photos(products))):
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
