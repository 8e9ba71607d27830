"""Opening photos, in one way for training and prediction."""

import io
import math
import os
import re
import stat
import threading
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, ImageOps

from mm_attr.catalogue.photos.locations import is_url, photo_name
from mm_attr.errors import PhotoError, first_line, import_extra
from mm_attr.schema.product import Photo

MAX_PIXELS, MAX_SIDE, MAX_BYTES = 80_000_000, 65_535, 500_000_000
# Pillow's other readers are seldom used and little tried, and that for EPS starts Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF")
HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")
LARGE_PIXELS, ONE_LARGE_PHOTO = 20_000_000, threading.Lock()  # each may need a gigabyte
KEPT_SIDE = 2048
WHITE = (255, 255, 255)
JPEG_BLOCK, START_OF_SCAN, END_OF_IMAGE = 8, b"\xff\xda", b"\xff\xd9"
JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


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
        raise PhotoError(f"Cannot read {photo_name(location)}: it has not been downloaded.")
    try:
        if location.startswith("zip://"):
            member, _, archive = location.removeprefix("zip://").partition("::")
            return _open_zip(archive, os.stat(archive).st_mtime_ns, os.getpid()).read(member)
        if not stat.S_ISREG((status := os.stat(location)).st_mode) or status.st_size > MAX_BYTES:
            raise PhotoError(f"Cannot read {photo_name(location)}: it is not a picture's file.")
        return Path(location).read_bytes()
    except FileNotFoundError, KeyError:
        folder = "" if "://" in location else os.path.dirname(location)
        raise PhotoError(f"Cannot find {photo_name(location)}.", folder) from None
    except PhotoError:
        raise
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error  # an OSError's own text has the path
        raise PhotoError(f"Cannot read {photo_name(location)}: {cause}.") from error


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
    described = photo_name(photo if name is None else name)
    try:
        if isinstance(content, Image.Image):
            return _upright_rgb(content)
        is_heic = content[4:8] == b"ftyp" and content[8:12] in HEIC_BRANDS
        image: Any = (
            import_extra("pillow_heif", "heic").open_heif(content) if is_heic else _open(content)
        )
        if math.prod(image.size) > max_pixels or max(image.size) > MAX_SIDE:
            raise ValueError(f"it has more than {max_pixels:,} pixels, or {MAX_SIDE:,} on a side")
        if at_least and not is_heic:
            if image.info.get("progressive") and (reduction := min(image.size) // at_least) >= 4:
                image = _open(_coarse_scans(content, reduction))
            image.draft("RGB", (at_least, at_least))
        if math.prod(image.size) < LARGE_PIXELS:
            return _upright_rgb(image.to_pillow() if is_heic else image)
        with ONE_LARGE_PHOTO:
            image = _upright_rgb(image.to_pillow() if is_heic else image)
            return image.reduce(math.ceil(max(image.size) / KEPT_SIDE))
    except Image.UnidentifiedImageError:
        raise PhotoError(
            f"Cannot read {described}: it is not a picture in a usual format."
        ) from None
    except Exception as error:  # Pillow's decoders raise many unrelated types on damaged files
        raise PhotoError(f"Cannot read {described}: {first_line(error)}.") from error


def _open(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=FORMATS)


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


def try_photos[Loaded](
    load: Callable[[Any], Loaded], photos: Sequence[Any], threads: bool = True
) -> list[Loaded | PhotoError | None]:
    """Load photos in threads. A failure gives its error, and no photo gives None."""

    def attempt(photo: Any) -> Loaded | PhotoError | None:
        if not photo or isinstance(photo, PhotoError):
            return photo or None
        try:
            return load(photo)
        except PhotoError as error:
            return error.detached()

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
