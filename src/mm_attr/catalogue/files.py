"""Reading text files, and writing any file whole or not at all."""

import csv
import errno
import gzip
import hashlib
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

from mm_attr.errors import InputError, first_line

BYTE_ORDER_MARK = "\ufeff"
SURROGATE = re.compile(r"[\ud800-\udfff]")
CHUNK_CHARACTERS = 1 << 18
GZIP_LEVEL = 6  # the gzip command's own; Python's 9 is slower for little gain
FORMULA_STARTS = ("=", "+", "-", "@")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def without_gz(path: Path) -> Path:
    return path.with_suffix("") if is_gzipped(path) else path


@contextmanager
def open_bytes(path: Path, mode: str) -> Iterator[Any]:
    with open(path, mode + "b") as file:
        if not is_gzipped(path):
            yield file
            return
        # With no name and no time in its header, the same content gives the same file.
        with gzip.GzipFile("", mode, GZIP_LEVEL, file, mtime=0) as unzipped:
            yield unzipped


def open_text(path: Path, mode: str, encoding: str) -> IO[str]:
    opener: Any = gzip.open if is_gzipped(path) else open
    return opener(path, mode + "t", encoding=encoding, newline="")


@contextmanager
def reading(path: Path, encoding: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading a text file into one line."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name a catalogue's encoding, "
            "such as --encoding utf-16 or --encoding cp1252."
        ) from error
    except LookupError as error:
        raise InputError(f"{encoding!r} is not an encoding. Try utf-16 or cp1252.") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"Cannot read {path}: {cause}.") from error


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yield a plain or gzipped file's lines, with their endings and no byte-order mark."""
    return _read(path, encoding, iter)


def read_chunks(path: Path, encoding: str) -> Iterator[str]:
    """Yield the same text as `read_lines`, for formats in which one line can be the whole file."""
    return _read(path, encoding, lambda file: iter(lambda: file.read(CHUNK_CHARACTERS), ""))


def _read(path: Path, encoding: str, split: Callable[[IO[str]], Iterator[str]]) -> Iterator[str]:
    with reading(path, encoding), open_text(path, "r", encoding) as file:
        pieces = split(file)
        first = next(pieces, "").lstrip(BYTE_ORDER_MARK)
        for piece in chain([first] if first else [], pieces):
            if "\0" in piece:
                raise UnicodeError
            yield piece


def without_surrogates(text: str) -> str:
    """Half an emoji, left where a program cut a text short, cannot be encoded or tokenised."""
    return SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)


@contextmanager
def written_whole(out: Path, folder: Path | None = None, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary name with the same suffix, which becomes `out` if all goes well.

    The name is beside `out`, or in `folder`, which must be on the same disk. A cache need not
    be `durable`, and wait for the disk.
    """
    partial = (folder or out.parent) / f".partial-{uuid.uuid4().hex[:8]}-{out.name}"
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if durable:
            with open(partial, "rb+") as file:
                os.fsync(file.fileno())
        if out.exists():
            shutil.copymode(out, partial)
        partial.replace(out)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"The disk is full, so {out} was not written. Free some space and run again."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def spreadsheet_safe_csv(out: Path, header: Sequence[str]) -> Iterator[Callable[..., None]]:
    """Yield a function that writes rows. Text that would be a formula gets an apostrophe."""

    def write(*rows: Iterable[str]) -> None:
        writer.writerows(["'" + t if looks_like_formula(t) else t for t in row] for row in rows)

    with open_text(out, "w", "utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        yield write


def looks_like_formula(text: str) -> bool:
    return text.lstrip().startswith(FORMULA_STARTS)


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode(errors="backslashreplace")).hexdigest()[:24]


def file_version(file: Any) -> object:
    """Something that changes when a file does. It is None for anything else."""
    with suppress(OSError, ValueError):
        status = os.stat(file or "")
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None
