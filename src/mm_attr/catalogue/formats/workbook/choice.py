"""Which sheet holds the products, and which of its rows is the header."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from mm_attr.catalogue.columns import column_key
from mm_attr.catalogue.formats.base import MAX_LINES_ABOVE_HEADER, header_rank
from mm_attr.catalogue.formats.workbook.book import Book, SheetEntry
from mm_attr.catalogue.formats.workbook.package import Package
from mm_attr.catalogue.formats.workbook.sheet import Row, read_top
from mm_attr.errors import InputError


@dataclass
class Candidate:
    entry: SheetEntry
    header: Row
    known: dict[str, int]  # the expected columns that it has, with the length of their first cells
    has_rows: bool

    @classmethod
    def find(cls, entry: SheetEntry, top: list[Row], expected: Collection[str]) -> Candidate:
        possible = range(min(len(top), MAX_LINES_ABOVE_HEADER + 1))
        index = max(possible, key=lambda i: header_rank(top[i].texts, i, expected))
        header, keys = top[index], {*map(column_key, expected)}
        below = [dict(zip(row.columns, row.texts, strict=True)) for row in top[index + 1 :]]
        known = {
            key: sum(len(cells.get(column, "")) for cells in below)
            for column, key in zip(header.columns, map(column_key, header.texts), strict=True)
            if key in keys
        }
        return cls(entry, header, known, bool(below))

    def rank(self) -> tuple[int, ...]:
        return len(self.known), self.has_rows, len(self.header.texts)

    def has_products_like(self, best: Candidate) -> bool:
        """A sheet of notes shares one column at most, and a sheet of lists only attributes."""
        shared = self.known.keys() & best.known.keys()
        if len(shared) < 2:
            return self.has_rows and self.header.texts == best.header.texts
        first, wordiest = next(iter(best.known)), max(best.known, key=best.known.__getitem__)
        return self.has_rows and bool(shared & {first, wordiest})


def choose_sheet(
    path: Path, package: Package, book: Book, expected: Collection[str], name: str | None
) -> Candidate | None:
    """Return nothing if there are only empty sheets to choose from."""
    entries = [entry for entry in book.sheets if entry.is_visible]
    if name is not None:
        entries = [entry for entry in book.sheets if entry.name == name]
        entries = entries or [e for e in book.sheets if column_key(e.name) == column_key(name)]
        if not entries:
            raise InputError(
                f"{path} has no sheet {name!r}. Give --sheet one of {_names(book.sheets)}."
            )
    candidates = [
        Candidate.find(entry, top, expected)
        for entry in entries
        if (top := read_top(package, book, entry.part, MAX_LINES_ABOVE_HEADER + 2))
    ]
    if not candidates:
        return None
    best = max(candidates, key=Candidate.rank)
    alike = [each.entry for each in candidates if each is best or each.has_products_like(best)]
    if len(alike) > 1:
        raise InputError(
            f"{path} has products on {len(alike)} sheets: {_names(alike)}. Choose one with --sheet."
        )
    return best


def _names(entries: list[SheetEntry]) -> str:
    return ", ".join(repr(entry.name) for entry in entries)
