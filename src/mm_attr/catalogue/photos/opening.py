"""Opening photos, in one way for training and prediction."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from PIL import ExifTags, Image, ImageOps

from mm_attr.errors import PhotoError
from mm_attr.schema.product import Photo

MAX_PIXELS = 80_000_000
WHITE = (255, 255, 255)
JPEG_BLOCK, START_OF_SCAN, END_OF_IMAGE = 8, b"\xff\xda", b"\xff\xd9"
JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")

Loaded = TypeVar("Loaded")


def zip_member(archive: Path, member: str) -> str:
    """Name a photo inside the zip file at an absolute path, in the notation of `datasets`."""
    return f"zip://{member}::{archive}"


def is_url(photo: object) -> bool:
    return isinstance(photo, str) and photo.lower().startswith(("http://", "https://"))


def photo_bytes(photo: Photo) -> bytes:
    """Return the content of a photo's file."""
    if isinstance(photo, Mapping):
        photo = photo["bytes"] or photo["path"]
    if isinstance(photo, bytes):
        return photo
    if not isinstance(photo, str | os.PathLike):
        raise PhotoError(f"A photo is a path, bytes or a PIL image, not {type(photo).__name__}.")
    location = os.fspath(photo)
    if is_url(location):
        raise PhotoError(f"The photo {location} has not been downloaded.")
    try:
        if location.startswith("zip://"):
            member, _, archive = location.removeprefix("zip://").partition("::")
            return _open_zip(archive, os.stat(archive).st_mtime_ns, os.getpid()).read(member)
        return Path(location).read_bytes()
    except (FileNotFoundError, KeyError):
        raise PhotoError(f"There is no photo at {location}.") from None
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise PhotoError(f"Cannot read the photo {location}: {error}.") from error


@lru_cache(maxsize=4)
def _open_zip(archive: str, modified: int, process: int) -> zipfile.ZipFile:
    """The unused arguments renew the handle after an edit, and in a forked worker."""
    return zipfile.ZipFile(archive)


def open_photo(
    photo: Photo,
    at_least: int | None = None,
    name: Photo | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Image.Image:
    """Return the photo upright, in RGB, with transparency on white.

    With `at_least`, a large JPEG is decoded at a reduced scale that keeps both sides that long.
    Errors call the photo `name`, for callers that have already read its bytes.
    """
    content = photo if isinstance(photo, Image.Image) else photo_bytes(photo)
    name = photo if name is None else name
    described = f"the photo {name}" if isinstance(name, str | os.PathLike) else "the photo"
    try:
        if isinstance(content, Image.Image):
            return _upright_rgb(content)
        image = Image.open(io.BytesIO(content))
        if image.width * image.height > max_pixels:
            raise ValueError(f"it has more than {max_pixels:,} pixels")
        if at_least:
            if image.info.get("progressive") and (reduction := min(image.size) // at_least) >= 4:
                image = Image.open(io.BytesIO(_coarse_scans(content, reduction)))
            image.draft("RGB", (at_least, at_least))
        return _upright_rgb(image)
    except Image.UnidentifiedImageError:
        raise PhotoError(f"Cannot read {described}: it is not a picture.") from None
    except Exception as error:  # Pillow's decoders raise many unrelated types on damaged files
        raise PhotoError(f"Cannot read {described}: {error}.") from error


def _coarse_scans(jpeg: bytes, reduction: int) -> bytes:
    """Drop the scans of a progressive JPEG that a picture this much smaller hardly shows.

    An eighth needs only each block's average, and a quarter the first pass over its lowest
    frequencies. The rest is most of the work. A file that does not parse to its end stays whole.
    """
    kept, start = [jpeg[:2]], 2
    while jpeg[start : start + 1] == b"\xff":
        if (marker := jpeg[start : start + 2]) == END_OF_IMAGE:
            return b"".join([*kept, marker])
        end, is_detail = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4]), False
        if marker == START_OF_SCAN:
            if not (following := JPEG_MARKER.search(jpeg, end)):
                break
            first_coefficient, is_refinement = jpeg[end - 3], jpeg[end - 1] >> 4
            is_coarse = reduction < JPEG_BLOCK and first_coefficient <= 2 and not is_refinement
            is_detail, end = first_coefficient > 0 and not is_coarse, following.start()
        kept += [] if is_detail else [jpeg[start:end]]
        start = end
    return jpeg


def try_photos(
    load: Callable[[Any], Loaded], photos: Sequence[Any], threads: bool = True
) -> list[Loaded | PhotoError | None]:
    """Load photos in threads. A failure gives its error, and no photo gives None."""

    def attempt(photo: Any) -> Loaded | PhotoError | None:
        if not photo or isinstance(photo, PhotoError):
            return photo or None
        try:
            return load(photo)
        except PhotoError as error:
            return PhotoError(*error.args)  # its traceback would keep the caller's batch alive

    if len(photos) <= 1 or not threads:
        return list(map(attempt, photos))
    # One task for each thread, as a task costs about as much as a small photo.
    share = -(-len(photos) // min(16, os.cpu_count() or 1))
    parts = [photos[start : start + share] for start in range(0, len(photos), share)]
    with ThreadPoolExecutor(len(parts)) as pool:
        return list(chain.from_iterable(pool.map(lambda part: list(map(attempt, part)), parts)))


def _upright_rgb(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # a damaged EXIF block should not cost the pixels
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # `convert` would clip 16 bits
        image = image.convert("I").point(lambda value: value / 257).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, WHITE), image.convert("RGBA"))
    return image.convert("RGB")
