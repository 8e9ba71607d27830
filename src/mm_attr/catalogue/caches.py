"""Where downloads and features are kept between runs."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants

from mm_attr.catalogue.files import written_whole
from mm_attr.errors import InputError


def cache_folder(name: str) -> Path:
    """Nothing is created, so a run that keeps nothing works in a read-only home."""
    return Path(constants.HF_ASSETS_CACHE, "mm_attr", "default", name).expanduser()


@contextmanager
def writing_cache(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write the cache {folder}: {error.strerror}. "
            "Set HF_ASSETS_CACHE to a folder that can be written."
        ) from error


def cached_file(folder: Path, identity: bytes) -> Path:
    digest = hashlib.sha256(identity).hexdigest()
    return folder / digest[:2] / digest


def keep(file: Path, content: bytes) -> None:
    with writing_cache(file.parent), written_whole(file, durable=False) as partial:
        partial.write_bytes(content)
