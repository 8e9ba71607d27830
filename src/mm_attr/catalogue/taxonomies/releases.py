"""Finding a taxonomy's lines: in a file, in a copy of Shopify's repository, or at its maker's."""

import logging
import os
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

import requests

from mm_attr.catalogue.caches import cache_folder, cached_file, keep
from mm_attr.catalogue.files import read_lines
from mm_attr.errors import InputError, first_line

logger = logging.getLogger(__name__)

SHOPIFY_CATEGORIES = "dist/en/categories.txt"
# Each one's address, and how its file starts. Google has one address for all its releases.
RELEASES = {
    "shopify": (
        f"https://raw.githubusercontent.com/Shopify/product-taxonomy/v2026-08/{SHOPIFY_CATEGORIES}",
        b"# Shopify Product Taxonomy",
    ),
    "google": (
        "https://www.google.com/basepages/producttype/taxonomy-with-ids.en-US.txt",
        b"# Google_Product_Taxonomy_Version",
    ),
}
TIMEOUT_SECONDS, MAX_UNPACKED_BYTES = 30, 50_000_000


def taxonomy_lines(source: str | os.PathLike[str]) -> Iterable[str]:
    path = Path(source)
    if path.is_dir() and (path / SHOPIFY_CATEGORIES).is_file():
        return read_lines(path / SHOPIFY_CATEGORIES)
    if str(path) in RELEASES and not path.is_file():
        return read_lines(_downloaded(str(path)))
    if path.is_dir():
        raise InputError(f"{path} is not Shopify's taxonomy: it has no {SHOPIFY_CATEGORIES}.")
    return _zipped_lines(path) if path.suffix.lower() == ".zip" else read_lines(path)


def _zipped_lines(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            # A download from GitHub has one folder around everything.
            found = [
                m for m in archive.infolist() if f"/{m.filename}".endswith(f"/{SHOPIFY_CATEGORIES}")
            ]
            if not found or found[0].file_size > MAX_UNPACKED_BYTES:
                raise ValueError(f"it has no {SHOPIFY_CATEGORIES} of a usual size")
            return archive.read(found[0]).decode("utf-8-sig").splitlines()
    except (OSError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot read {path} as Shopify's taxonomy: {first_line(error)}."
        ) from error


def _downloaded(name: str) -> Path:
    url, start = RELEASES[name]
    if not os.path.exists(file := cached_file(cache_folder("taxonomies"), url.encode())):
        logger.info("Downloading the taxonomy from %s, once.", urlsplit(url).hostname)
        try:
            content = requests.get(url, timeout=TIMEOUT_SECONDS).content
        except requests.RequestException:
            content = b""
        if not content.startswith(start):  # an error page must not be kept
            raise InputError(
                f"Cannot download {url}. Check the network, or save that file and give it as "
                "--taxonomy."
            )
        keep(file, content)
    return file
