"""One pass over a sheet's XML, which keeps the cells that hold something."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from mm_attr.catalogue.formats.workbook import values
from mm_attr.catalogue.formats.workbook.book import Book
from mm_attr.catalogue.formats.workbook.markup import Element, Parser
from mm_attr.catalogue.formats.workbook.package import Package
from mm_attr.catalogue.formats.workbook.ranges import Range, column_number

DIGITS = "digits"  # the kind of text that could have been a number, and is not
ROW_DEPTH = 3  # worksheet/sheetData/row
LAYOUT = {
    ("worksheet", "dimension"),
    ("worksheet", "autoFilter"),
    ("cols", "col"),
    ("mergeCells", "mergeCell"),
}


class Row(NamedTuple):
    """Its bytes run from `start` to its end tag, at `stop`."""

    number: int
    columns: tuple[int, ...]
    texts: tuple[str, ...]
    start: int
    stop: int


@dataclass
class Sheet:
    rows: list[Row] = field(default_factory=list)
    usage: Counter[tuple[int, str, str]] = field(default_factory=Counter)  # column, kind, style
    layout: list[Element] = field(default_factory=list)
    # Array formulas, whose cells but the first have no sign of one.
    arrays: list[Range] = field(default_factory=list)
    formula_columns: set[int] = field(default_factory=set)

    def elements(self, name: str) -> list[Element]:
        return [element for element in self.layout if element.name == name]

    def ranges(self, name: str) -> list[tuple[Element, Range]]:
        found = ((e, Range.parse(e.attributes.get("ref", ""))) for e in self.elements(name))
        return [(element, area) for element, area in found if area]


def read_top(package: Package, book: Book, part: str, count: int) -> list[Row]:
    reader = _SheetReader(book, 0)
    reader.parse(package.read(part), lambda: len(reader.sheet.rows) >= count)
    return reader.sheet.rows[:count]


def read_sheet(package: Package, book: Book, part: str, header_row: int) -> Sheet:
    reader = _SheetReader(book, header_row)
    reader.parse(package.read(part))
    return reader.sheet


def cell_column(attributes: dict[str, str], previous: int) -> int:
    """A cell with no reference follows the one before it."""
    reference = attributes.get("r")
    return column_number(reference.rstrip("0123456789")) if reference else previous + 1


class _SheetReader(Parser):
    def __init__(self, book: Book, header_row: int) -> None:
        super().__init__()
        self.book, self.header_row, self.sheet = book, header_row, Sheet()
        self.row = self.row_start = self.column = 0
        self.in_row = False
        self.cell: dict[str, str] = {}
        self.pieces: list[str] = []
        self.texts: dict[int, str] = {}
        self.shapes: dict[tuple[int, ...], tuple[int, ...]] = {}  # rows share their columns

    def start(self, name: str, attributes: dict[str, str]) -> None:
        parent = self.open[-2]
        if not self.in_row:
            if name == "row" and self.open[1:-1] == ["worksheet", "sheetData"]:
                self._start_row(attributes)
            elif (parent, name) in LAYOUT:
                start = self.expat.CurrentByteIndex
                self.sheet.layout.append(Element(name, attributes, start))
        elif name == "c":
            if len(self.open) != ROW_DEPTH + 2 or parent != "row":
                raise ValueError(f"a cell of row {self.row} lies within another element")
            self.cell, self.column = attributes, cell_column(attributes, self.column)
            self.pieces.clear()
        elif name == ("t" if self.cell.get("t") == values.TEXT else "v") and parent != "rPh":
            self.expat.CharacterDataHandler = self.pieces.append
        elif name == "f":
            self.sheet.formula_columns.add(self.column)
            is_array = attributes.get("t") in ("array", "dataTable")
            if is_array and (area := Range.parse(attributes.get("ref", ""))):
                self.sheet.arrays.append(area)

    def _start_row(self, attributes: dict[str, str]) -> None:
        number = int(attributes["r"].removesuffix(".0")) if "r" in attributes else self.row + 1
        if number <= self.row:
            raise ValueError(f"row {number} is out of order")
        self.in_row, self.row, self.column = True, number, 0
        self.row_start = self.expat.CurrentByteIndex

    def end(self, name: str) -> None:
        if name == "c":
            if self.pieces:
                self._end_cell("".join(self.pieces))
        elif name in ("v", "t"):
            self.expat.CharacterDataHandler = None
        elif self.in_row:
            if len(self.open) == ROW_DEPTH:
                self._end_row()
        elif (self.open[-1], name) in LAYOUT:
            self.sheet.layout[-1].stop = self.expat.CurrentByteIndex

    def _end_cell(self, stored: str) -> None:
        kind, style = self.cell.get("t", values.NUMBER), self.cell.get("s", "0")
        if kind == values.SHARED_TEXT:
            if not 0 <= (index := int(stored)) < len(self.book.strings):
                raise ValueError(f"the text of a cell in row {self.row} is missing")
            kind, stored = values.TEXT, self.book.strings[index]
        elif kind not in (values.NUMBER, values.BOOLEAN, values.ISO_DATE):
            kind, stored = values.TEXT, values.unescaped(stored)
        if text := self.book.number_format(style).text(kind, stored):
            self.texts[self.column] = text
            if self.row > self.header_row and not text.isspace():
                kind = DIGITS if kind == values.TEXT and text.isdigit() else kind
                self.sheet.usage[self.column, kind, style] += 1

    def _end_row(self) -> None:
        if not all(map(str.isspace, self.texts.values())):
            columns = self.shapes.setdefault(shape := tuple(self.texts), shape)
            texts, stop = tuple(self.texts.values()), self.expat.CurrentByteIndex
            self.sheet.rows.append(Row(self.row, columns, texts, self.row_start, stop))
        self.in_row, self.texts = False, {}
        self.pieces.clear()
