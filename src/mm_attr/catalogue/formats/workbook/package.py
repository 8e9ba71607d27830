"""A workbook's zip file, and how its parts name one another."""

import posixpath
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from mm_attr.catalogue.formats.workbook.markup import Edit, Element, edited, find_elements
from mm_attr.errors import InputError, first_line

CHUNK_BYTES = 1 << 18
MAX_UNPACKED_BYTES = 1_000_000_000
# Real workbooks unpack to a few tens of times their size. A small one may have any ratio.
MAX_RATIO, ANY_RATIO_BYTES = 200, 20_000_000
ZIP_FAULTS = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError)


class Link(NamedTuple):
    kind: str
    part: str


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.parts = {_key(info.filename): info for info in archive.infolist()}
        if len(self.parts) < len(archive.infolist()):
            raise ValueError("two of its parts have one name")
        if {info.compress_type for info in self.parts.values()} - {ZIP_STORED, ZIP_DEFLATED}:
            raise ValueError("it is packed in a way that spreadsheets do not use")

    def checksums(self) -> dict[str, int]:
        return {part: info.CRC for part, info in self.parts.items()}

    def read(self, part: str) -> Iterator[bytes]:
        if part not in self.parts:
            raise ValueError(f"its part {part!r} is missing")
        with _zip_faults(), self.archive.open(self.parts[part]) as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def find(self, part: str, *paths: str) -> list[Element]:
        return find_elements(self.read(part), *paths)

    def links(self, part: str) -> dict[str, Link]:
        """Return the parts that one refers to, by their ids. The package itself is ``""``."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", name + ".rels")
        found = self.find(listing, "Relationships/Relationship") if listing in self.parts else []
        return {
            link.get("Id", ""): Link(
                posixpath.basename(link.get("Type", "")),
                _key(posixpath.join(folder, link.get("Target", ""))),
            )
            for link in (element.attributes for element in found)
        }

    def linked(self, part: str, kind: str) -> list[str]:
        return [*dict.fromkeys(x.part for x in self.links(part).values() if x.kind == kind)]

    def copy(self, out: Path, edits: Mapping[str, Sequence[Edit]]) -> None:
        with ZipFile(out, "w") as copy:
            copy.comment = self.archive.comment
            for part, old in self.parts.items():
                new = ZipInfo(old.filename, old.date_time)
                new.compress_type, new.comment = old.compress_type, old.comment
                new.create_system, new.external_attr = old.create_system, old.external_attr
                with copy.open(new, "w") as file:
                    file.writelines(edited(self.read(part), edits.get(part, ())))


def _key(name: str) -> str:
    """Part names match whatever their letter case. Some programs write backslashes."""
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()


@contextmanager
def _zip_faults() -> Iterator[None]:
    """Kept close around reading, so that a full disk is not taken for a damaged workbook."""
    try:
        yield
    except ZIP_FAULTS as error:
        raise ValueError(getattr(error, "strerror", None) or first_line(error)) from error


@contextmanager
def open_package(path: Path) -> Iterator[Package]:
    """Within this, a `ValueError` means that the workbook is damaged."""
    try:
        with _zip_faults():
            archive, size = ZipFile(path), path.stat().st_size
        with archive:
            limit = min(MAX_UNPACKED_BYTES, max(ANY_RATIO_BYTES, MAX_RATIO * size))
            if sum(info.file_size for info in archive.infolist()) > limit:
                raise InputError(
                    f"{path} unpacks to over {limit // 1_000_000:,} MB, the limit for its size. "
                    "Save the products' sheet as CSV."
                )
            yield Package(archive)
    except InputError:
        raise
    except ValueError as error:
        cure = " Open it in a spreadsheet, and save it again as xlsx with no password."
        raise InputError(
            f"Cannot read {path} as xlsx: {first_line(error)[:200]}.{cure * path.is_file()}"
        ) from error
