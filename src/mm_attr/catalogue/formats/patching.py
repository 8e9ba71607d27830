"""Copying a text file byte for byte, except where it is edited."""

import codecs
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from mm_attr.catalogue.files import (
    BYTE_ORDER_MARK,
    CHUNK_CHARACTERS,
    is_gzipped,
    open_bytes,
    open_text,
)
from mm_attr.errors import InputError

# Where a span starts and ends, in characters of the text as it is read, and what replaces it.
Edit = tuple[int, int, str]

# What a byte means in these depends on the bytes before it, so they cannot be spliced.
SHIFTING_ENCODINGS = ("iso2022", "hz", "utf-7")


def is_encodable(text: str, encoding: str) -> bool:
    return text.encode(encoding, "replace").decode(encoding, "replace") == text


def write_patched(path: Path, out: Path, encoding: str, edits: Iterable[Edit]) -> None:
    """Write a copy of `path` with `edits`, which come in order and do not overlap."""
    edits = iter(edits)
    first = next(edits, None)
    if first is None and is_gzipped(path) == is_gzipped(out):
        shutil.copyfile(path, out)  # compressing again would give other bytes
        return
    edits = chain([first] if first else [], edits)
    name = codecs.lookup(encoding).name
    try:
        if name.startswith(SHIFTING_ENCODINGS):
            with open_text(path, "r", name) as source, open_text(out, "w", name) as target:
                _splice(source.read, target.write, str, edits)
                shutil.copyfileobj(source, target)
        else:
            _patch_bytes(path, out, name, edits)
    except UnicodeEncodeError as error:
        raise InputError(
            f"A filled value cannot be written in {encoding}. Save the file as UTF-8."
        ) from error


def _patch_bytes(path: Path, out: Path, encoding: str, edits: Iterable[Edit]) -> None:
    """Kept text is never encoded again, as cp932 and others spell some characters in two ways."""
    codec, marks = _codec_and_marks(path, encoding)
    with open_bytes(path, "r") as source, open_bytes(out, "w") as target:
        read = partial(_read_characters, source, codecs.getincrementaldecoder(codec)().decode)
        target.write(read(marks))
        _splice(read, target.write, partial(str.encode, encoding=codec), edits)
        shutil.copyfileobj(source, target)


def _codec_and_marks(path: Path, encoding: str) -> tuple[str, int]:
    """Return a codec that adds no byte-order mark, and how many the file starts with."""
    codec = encoding.removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):
        with open_bytes(path, "r") as file:
            codec += "-le" if file.read(2) == codecs.BOM_UTF16_LE else "-be"
    with open_text(path, "r", codec) as text:
        start = text.read(CHUNK_CHARACTERS)
    return codec, len(start) - len(start.lstrip(BYTE_ORDER_MARK))


def _read_characters(file: IO[bytes], decode: Callable[[bytes], str], count: int) -> bytes:
    """Return the bytes of the next `count` characters, and none beyond them."""
    taken = file.read(count)
    count -= len(decode(taken))
    # One byte fewer, since the byte that completes a letter can bring its accent too.
    while count > 0 and (more := file.read(count - 1 or 1)):
        taken += more
        count -= len(decode(more))
    return taken


def _splice(
    read: Callable[[int], Any],
    write: Callable[[Any], object],
    encode: Callable[[str], Any],
    edits: Iterable[Edit],
) -> None:
    position = 0
    for start, end, text in edits:
        while start - position > CHUNK_CHARACTERS:
            write(read(CHUNK_CHARACTERS))
            position += CHUNK_CHARACTERS
        write(read(start - position) + encode(text))
        if end > start:
            read(end - start)
        position = end
