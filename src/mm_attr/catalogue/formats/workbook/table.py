"""The sheet of products in a workbook, as a table."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from mm_attr.catalogue.formats import base
from mm_attr.catalogue.formats.workbook import formulas, widening
from mm_attr.catalogue.formats.workbook.book import Book
from mm_attr.catalogue.formats.workbook.choice import choose_sheet
from mm_attr.catalogue.formats.workbook.filling import RowFiller
from mm_attr.catalogue.formats.workbook.markup import Edit
from mm_attr.catalogue.formats.workbook.package import Package, open_package
from mm_attr.catalogue.formats.workbook.ranges import LAST_COLUMN
from mm_attr.catalogue.formats.workbook.sheet import Row, read_sheet
from mm_attr.errors import InputError


class WorkbookTable(base.Table):
    """Its rows and columns are those that hold something. Their text is kept in memory."""

    suffixes = (".xlsx",)

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        self.path = path
        with open_package(path) as package:
            self._checksums, self._book = package.checksums(), Book(package)
            if not (chosen := choose_sheet(path, package, self._book, expected, sheet)):
                raise self.empty_error()
            self._entry, self._top = chosen.entry, chosen.header
            self._sheet = read_sheet(package, self._book, self._entry.part, self._top.number)
            self._lists = widening.list_objects(package, self._entry.part)
        own_lists = (each for each in self._lists if each.area.top == self._top.number)
        totals = {each.area.bottom for each in own_lists if each.has_totals}
        below = (row for row in self._sheet.rows if row.number > self._top.number)
        self._rows = [row for row in below if row.number not in totals]
        shapes = {row.columns for row in (self._top, *self._rows)}
        self._indices = {column: i for i, column in enumerate(sorted({*chain(*shapes)}))}
        self.header = self._spread(self._top)

    def _spread(self, row: Row) -> list[str]:
        cells = [""] * len(self._indices)
        for column, text in zip(row.columns, row.texts, strict=True):
            cells[self._indices[column]] = text
        return cells

    def rows(self) -> Iterator[list[str]]:
        return map(self._spread, self._rows)

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        appended = dict(zip(self._free_columns(len(added)), added, strict=True))
        columns = [*self._indices, *appended]
        # Whether an earlier part changes depends on all the cells, so they are gathered first.
        changed = [(self._top, appended)] if appended else []
        for row, cells in base.with_changes(self._rows, changes):
            if cells:
                changed.append((row, {columns[i]: t for i, t in cells.items()}))
        with open_package(self.path) as package:
            if package.checksums() != self._checksums:
                raise InputError(f"{self.path} changed while it was being filled. Run again.")
            package.copy(out, self._edits(package, changed, appended))

    def _free_columns(self, count: int) -> list[int]:
        """Those after the last that is in use, or else the gaps before it."""
        used = {*self._indices, *self._sheet.formula_columns}
        merged = (area for _, area in self._sheet.ranges("mergeCell"))
        areas = chain(merged, self._sheet.arrays, (each.area for each in self._lists))
        last = max([*used, *(area.right for area in areas if area.bottom >= self._top.number)])
        gaps = (column for column in range(1, min(last, LAST_COLUMN)) if column not in used)
        free = sorted(islice(chain(range(last + 1, LAST_COLUMN + 1), gaps), count))
        if len(free) < count:
            raise InputError(f"{self.path} has no room for another column. Remove some.")
        return free

    def _edits(
        self, package: Package, changed: list[tuple[Row, dict[int, str]]], appended: dict[int, str]
    ) -> dict[str, list[Edit]]:
        book, sheet, entry, top = self._book, self._sheet, self._entry, self._top.number
        filled = {column for _, texts in changed for column in texts}
        filler = RowFiller(self.path, book, sheet, filled, top)
        edits: dict[str, list[Edit]] = defaultdict(list)
        edits[entry.part] = [
            Edit(row.start, row.stop, partial(filler.filled, row.number, texts))
            for row, texts in changed
        ]
        if appended:
            edits[entry.part] += widening.widen_sheet(sheet, top, appended)
            for each in self._lists:
                if each.can_grow and widening.adjoins(each.area, top, appended):
                    edits[each.part] += widening.widen_list_object(package, each, appended)
        has_formulas = bool(sheet.formula_columns)
        if filled and formulas.may_be_stale(package, book, entry, filled, has_formulas):
            edits[book.part] += formulas.recalculate_on_load(package, book)
        return edits


class MacroWorkbookTable(WorkbookTable):
    """A format of its own, as Excel refuses such a workbook under the other suffix."""

    suffixes = (".xlsm",)
