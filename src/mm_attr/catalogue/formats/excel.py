"""Excel workbooks."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from mm_attr.catalogue.formats import base
from mm_attr.errors import InputError, first_line, import_extra


class ExcelTable(base.Table):
    """The sheet whose header shows the most expected columns. It is held in memory."""

    suffixes = (".xlsx",)

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        self.path = path
        workbook = self._load(read_only=True, data_only=True)
        sheets = {}
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs write a size that is too small
            sheets[sheet.title] = [[_text(cell) for cell in row] for row in sheet.iter_rows()]
        workbook.close()
        candidates = [
            (base.header_rank(row, index, expected)[:2], title, index)
            for title, rows in sheets.items()
            for index, row in enumerate(rows[: base.MAX_LINES_ABOVE_HEADER + 1])
            if not base.is_empty(row)
        ]
        if not candidates:
            raise self.empty_error()
        _, self.sheet, self.header_index = max(candidates, key=lambda candidate: candidate[0])
        rows = sheets[self.sheet][self.header_index :]
        width = max(map(len, rows))
        self.header, *self._rows = (row + [""] * (width - len(row)) for row in rows)

    def _load(self, **options: bool) -> Any:
        openpyxl = import_extra("openpyxl", "excel")
        try:
            return openpyxl.load_workbook(self.path, **options)
        except Exception as error:  # a damaged workbook raises zip, XML and lookup errors
            raise InputError(f"Cannot read {self.path} as xlsx: {first_line(error)}.") from error

    def rows(self) -> Iterator[list[str]]:
        return iter(self._rows)

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        workbook = self._load(rich_text=True)
        sheet, top = workbook[self.sheet], self.header_index + 1
        kinds = [
            {type(value) for value in column} & {int, float, bool}
            for column in sheet.iter_cols(
                min_row=top + 1, max_col=len(self.header), values_only=True
            )
        ] + [set()] * len(added)
        for column, name in enumerate(added, start=len(self.header) + 1):
            _put(sheet.cell(top, column), name)
        for row, cells in enumerate(changes, start=top + 1):
            for index, text in cells.items():
                cell = sheet.cell(row, index + 1)
                if cell.data_type == "f" or type(cell).__name__ == "MergedCell":
                    raise InputError(
                        f"{self.path}: the blank cell {cell.coordinate} holds a formula or is "
                        "merged, and filling would destroy that. Make it a plain cell."
                    )
                _put(cell, base.typed_like(text, kinds[index]))
        workbook.save(out)


def _text(cell: Any) -> str:
    text = base.cell_text(cell.value)
    # Excel shows 7 as 007 through a number format.
    padded = text.isdigit() and re.fullmatch("0+", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if padded else text


def _put(cell: Any, value: Any) -> None:
    cell.value = value
    if isinstance(value, str):
        cell.data_type = "s"  # openpyxl takes text that starts with "=" for a formula
