"""Finding a taxonomy's files: in a copy of Shopify's repository, or at their maker's."""

import gzip
import io
import logging
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import urlsplit

import requests
from huggingface_hub import constants

from mm_attr.catalogue.caches import cache_folder, cached_file, keep
from mm_attr.errors import InputError, first_line

logger = logging.getLogger(__name__)

SHOPIFY_RELEASE = "v2026-08"
SHOPIFY_ASSETS = f"https://github.com/Shopify/product-taxonomy/releases/download/{SHOPIFY_RELEASE}"
SHOPIFY_SOURCES = f"https://raw.githubusercontent.com/Shopify/product-taxonomy/{SHOPIFY_RELEASE}"
# Google has one address for all its releases.
GOOGLE = "https://www.google.com/basepages/producttype/taxonomy-with-ids.en-US.txt"
CATEGORIES = "dist/en/categories.txt"
GZIP_START, YAML_START, GOOGLE_START = b"\x1f\x8b", b"---", b"# Google_Product_Taxonomy_Version"
TIMEOUT_SECONDS, MAX_UNPACKED_BYTES = 30, 300_000_000


class DownloadError(InputError):
    """A taxonomy's maker cannot be reached."""


class Release:
    """Shopify's pinned release. Files go by their paths in its repository, and come when read."""

    def __init__(self, place: str | Path = "shopify") -> None:
        self.place = place

    @cached_property
    def names(self) -> list[str]:
        """The files that are at hand, with no download."""
        return []

    def read(self, name: str) -> bytes | None:
        """Return a file as it is stored, which may be gzipped, or None if there is no such file."""
        if name.startswith("dist/"):
            return downloaded(f"{SHOPIFY_ASSETS}/{asset_name(name)}", GZIP_START).read_bytes()
        return downloaded(f"{SHOPIFY_SOURCES}/{name}", YAML_START).read_bytes()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn whatever a damaged file causes into one line."""
        damage = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
        try:
            yield
        except InputError:
            raise
        except (*damage, ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"Cannot read {self.place} as Shopify's taxonomy: {first_line(error)}. "
                "Get a fresh copy."
            ) from error


class Folder(Release):
    """A copy of the repository, or a release's assets side by side."""

    @cached_property
    def names(self) -> list[str]:
        patterns = "data/categories/*.yml", "dist/*/categories.txt"
        files = (file for pattern in patterns for file in Path(self.place).glob(pattern))
        return sorted(file.relative_to(self.place).as_posix() for file in files)

    def read(self, name: str) -> bytes | None:
        files = Path(self.place, name), Path(self.place, asset_name(name))
        return next((file.read_bytes() for file in files if file.is_file()), None)


class Zip(Release):
    @cached_property
    def _members(self) -> dict[str, zipfile.ZipInfo]:
        with zipfile.ZipFile(self.place) as archive:
            members = archive.infolist()
        # A download from GitHub has one folder around everything.
        found = (m.filename for m in members if f"/{m.filename}".endswith(f"/{CATEGORIES}"))
        root = next(found, "").removesuffix(CATEGORIES)
        return {m.filename.removeprefix(root): m for m in members}

    @cached_property
    def names(self) -> list[str]:
        return sorted(self._members)

    def read(self, name: str) -> bytes | None:
        if not (member := self._members.get(name)):
            return None
        with zipfile.ZipFile(self.place) as archive, archive.open(member) as file:
            return _bounded(file)


def asset_name(name: str) -> str:
    """Return `categories.en.txt.gz` for `dist/en/categories.txt`."""
    path = PurePosixPath(name)
    return f"{path.stem}.{path.parent.name}{path.suffix}.gz"


def text_of(content: bytes) -> str:
    if content.startswith(GZIP_START):
        content = _bounded(gzip.GzipFile(fileobj=io.BytesIO(content)))
    return content.decode("utf-8-sig")


def _bounded(file: IO[bytes] | gzip.GzipFile) -> bytes:
    if len(content := file.read(MAX_UNPACKED_BYTES + 1)) > MAX_UNPACKED_BYTES:
        raise ValueError(f"a file has over {MAX_UNPACKED_BYTES:,} bytes")
    return content


def downloaded(url: str, start: bytes) -> Path:
    """Return the kept copy of a file that begins with `start`, as no error page does."""
    if os.path.exists(file := cached_file(cache_folder("taxonomies"), url.encode())):
        return file
    content, cure = b"", "Unset HF_HUB_OFFLINE"
    if not constants.HF_HUB_OFFLINE:
        content, cure = _fetched(url), "Check the network"
    if not content.startswith(start):
        raise DownloadError(f"Cannot download {url}. {cure}, or give a copy as --taxonomy.")
    keep(file, content)
    address = urlsplit(url)
    logger.info(
        "Downloaded the taxonomy's %s from %s (%.1f MB), once.",
        *(PurePosixPath(address.path).name, address.hostname, len(content) / 1e6),
    )
    return file


def _fetched(url: str) -> bytes:
    try:
        return requests.get(url, timeout=TIMEOUT_SECONDS).content
    except requests.RequestException:
        return b""
