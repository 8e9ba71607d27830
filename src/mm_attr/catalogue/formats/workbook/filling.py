"""New cells, with their column's type and format, in the XML of a row."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path

from mm_attr.catalogue.formats.workbook import markup, values
from mm_attr.catalogue.formats.workbook.book import TRUE, Book
from mm_attr.catalogue.formats.workbook.markup import Edit, Element
from mm_attr.catalogue.formats.workbook.ranges import cell_name
from mm_attr.catalogue.formats.workbook.sheet import DIGITS, Sheet, cell_column
from mm_attr.errors import InputError

MAX_TEXT_CHARACTERS = 32_767
MAX_HABITS = 20


class Column:
    """How one column of the sheet stores its cells, and which of them must be left alone."""

    def __init__(self, book: Book, sheet: Sheet, number: int) -> None:
        self.book = book
        used = [(kind, style) for (at, kind, style), _ in sheet.usage.most_common() if at == number]
        self.typed = [(kind, style) for kind, style in used if kind != values.TEXT][:MAX_HABITS]
        self.text_style = next((style for kind, style in used if kind == values.TEXT), "0")
        self.default_style = None
        for given in (element.attributes for element in sheet.elements("col")):
            if int(given.get("min", 0)) <= number <= int(given.get("max", 0)):
                self.default_style = given.get("style")

        # The first cell of a merge along one row shows only for that product.
        merged = [area for _, area in sheet.ranges("mergeCell")]
        locked = [a for a in merged if (a.left, a.top) != (number, a.bottom)] + sheet.arrays
        spans = sorted((a.top, a.bottom) for a in locked if a.left <= number <= a.right)
        self._tops = [top for top, _ in spans]
        self._bottoms = [0, *accumulate((bottom for _, bottom in spans), max)]

    def is_locked(self, row: int) -> bool:
        return self._bottoms[bisect_right(self._tops, row)] >= row

    def cell(self, text: str, own_style: str | None) -> tuple[str, str, str]:
        """Return a new cell's kind, style and stored value. Its own style stays if it suits."""
        own_style = own_style or self.default_style
        own_format = self.book.number_format(own_style or "0")
        habits = self.typed
        if own_style and own_format.code not in (values.GENERAL_FORMAT, values.TEXT_FORMAT):
            habits = [*habits, (values.NUMBER, own_style)]
        for kind, style in habits:
            number_format = self.book.number_format(style)
            style = own_style if own_style and number_format == own_format else style
            if kind == DIGITS:
                if text.isdigit() and number_format.text(values.TEXT, text) == text:
                    return values.TEXT, style, text
            elif stored := number_format.stored(kind, text):
                return kind, style, stored
        style = own_style or self.text_style
        is_padded = self.book.number_format(style).text(values.TEXT, text) != text
        return values.TEXT, "0" if is_padded else style, text


class RowFiller:
    def __init__(self, path: Path, book: Book, sheet: Sheet, columns: set[int], top: int) -> None:
        self.path, self.header_row = path, top
        self.columns = {number: Column(book, sheet, number) for number in columns}

    def filled(self, row: int, texts: Mapping[int, str], xml: bytes) -> bytes:
        """Put texts, by column number, into a row's XML, which comes without its end tag."""
        prefix = markup.prefix(xml)
        closed = xml + f"</{prefix}row>".encode()
        tag, *parts = markup.find_elements([closed], "/row", "row/c", "c/f", "row/extLst")
        cells: dict[int, Element] = {}
        column, formulas, end = 0, set(), len(xml)
        for part in parts:
            if part.name == "c":
                cells[column := cell_column(part.attributes, column)] = part
            elif part.name == "f":
                formulas.add(column)
            else:
                end = min(end, part.start)

        row_style = tag.attributes.get("s") if tag.attributes.get("customFormat") in TRUE else None
        new: defaultdict[tuple[int, int], bytes] = defaultdict(bytes)
        for column, text in sorted(texts.items()):
            self._check(column, row, text, column in formulas)
            if old := cells.get(column):
                span, style = (old.start, markup.element_end(closed, old)), old.attributes.get("s")
            else:
                start = next((cell.start for at, cell in cells.items() if at > column), end)
                span, style = (start, start), row_style
            if row == self.header_row:
                beside = cells[max((at for at in cells if at < column), default=min(cells))]
                cell = values.TEXT, beside.attributes.get("s", "0"), text
            else:
                cell = self.columns[column].cell(text, style)
            new[span] += _cell_xml(prefix, cell_name(column, row), *cell)

        edits = [Edit(*span, markup.replacement(cell)) for span, cell in new.items()]
        xml = b"".join(markup.edited([xml], edits))
        return _with_spans(xml, tag.attributes.get("spans", ""), min(texts), max(texts))

    def _check(self, column: int, row: int, text: str, is_formula: bool) -> None:
        if is_formula or self.columns[column].is_locked(row):
            raise InputError(
                f"{self.path}: the cell {cell_name(column, row)} holds a formula or is merged, "
                "and filling would destroy that. Make it a plain cell."
            )
        if len(text) > MAX_TEXT_CHARACTERS:
            raise InputError(
                f"{self.path}: the cell {cell_name(column, row)} would have over "
                f"{MAX_TEXT_CHARACTERS:,} characters, which Excel refuses. Save the sheet as CSV."
            )


def _cell_xml(prefix: str, name: str, kind: str, style: str, stored: str) -> bytes:
    """Text goes in the cell itself, so the shared strings stay as they are. It is never run."""
    if kind == values.TEXT:
        text = f'<{prefix}t xml:space="preserve">{values.escaped(stored)}</{prefix}t>'
        content = f"<{prefix}is>{text}</{prefix}is>"
    else:
        content = f"<{prefix}v>{stored}</{prefix}v>"
    attributes = f' s="{int(style)}"' * (style != "0") + f' t="{kind}"' * (kind != values.NUMBER)
    return f'<{prefix}c r="{name}"{attributes}>{content}</{prefix}c>'.encode()


def _with_spans(xml: bytes, spans: str, left: int, right: int) -> bytes:
    """Widen a row's hint of which columns it uses."""
    ends = [int(end) for end in spans.replace(":", " ").split() if end.isdecimal()]
    if not ends or (len(ends) == 2 and ends[0] <= left and right <= ends[1]):
        return xml
    return markup.with_attribute(xml, "spans", f"{min(left, *ends)}:{max(right, *ends)}")
