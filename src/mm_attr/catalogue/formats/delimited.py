"""CSV and TSV files."""

import csv
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec
from itertools import islice
from pathlib import Path
from typing import Any

from mm_attr.catalogue.files import BYTE_ORDER_MARK, open_text, read_lines
from mm_attr.catalogue.formats import base
from mm_attr.errors import InputError

DELIMITERS = ",;\t"

# The limit on a cell's length belongs to the module, and the host's copy must keep its own.
own_csv: Any = module_from_spec(spec := find_spec(csv.reader.__module__))  # type: ignore[arg-type]
spec.loader.exec_module(own_csv)  # type: ignore[union-attr]
own_csv.field_size_limit(base.MAX_CELL_CHARACTERS)


class DelimitedTable(base.Table):
    suffixes = (".csv", ".tsv", ".txt")
    is_text = runs_formulas = True

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        self.path, self.encoding = path, encoding
        candidates = []
        for delimiter in DELIMITERS:
            rows: list[list[str]] = []
            with suppress(own_csv.Error):  # the wrong separator, or a fault that `rows` will report
                reader = own_csv.reader(read_lines(path, encoding), delimiter=delimiter)
                rows.extend(islice(reader, base.MAX_LINES_ABOVE_HEADER + 1))
            candidates += [
                (base.header_rank(row, index, expected), delimiter, rows[:index], row)
                for index, row in enumerate(rows)
                if not base.is_empty(row)
            ]
        if not candidates:
            raise self.empty_error()
        _, self.delimiter, self.preamble, self.header = max(candidates, key=lambda c: c[0])

    def rows(self) -> Iterator[list[str]]:
        lines = read_lines(self.path, self.encoding)
        reader, line = own_csv.reader(lines, delimiter=self.delimiter, strict=True), 1
        try:
            for index, row in enumerate(reader):
                if index > len(self.preamble):
                    yield row if base.is_empty(row) else self._fit(row, line)
                line = reader.line_num + 1
        except own_csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: {error}. Look for a stray or unclosed quotation mark."
            ) from error

    def _fit(self, row: list[str], line: int) -> list[str]:
        if len(row) > len(self.header):
            raise InputError(
                f"{self.path}, line {line}: {len(row)} cells under {len(self.header)} columns. "
                f"Put quotation marks around any cell that contains {self.delimiter!r}."
            )
        return row + [""] * (len(self.header) - len(row))

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        with open_text(self.path, "r", self.encoding) as source:
            first_line = source.readline()
        ending = first_line[len(first_line.rstrip("\r\n")) :] or "\n"
        with open_text(out, "w", self.encoding) as file:
            if first_line.startswith(BYTE_ORDER_MARK):
                file.write(BYTE_ORDER_MARK)
            writer = csv.writer(_LineEnding(file.write, ending), delimiter=self.delimiter)
            writer.writerows([*self.preamble, [*self.header, *added]])
            for row, cells in zip(self.rows(), changes, strict=False):
                widened = row + [""] * len(added) if row else row
                writer.writerow([cells.get(index, cell) for index, cell in enumerate(widened)])


@dataclass
class _LineEnding:
    """Swaps the line ending last, as `csv` quotes a bare CR only while its ending has one."""

    emit: Callable[[str], int]
    ending: str

    def write(self, line: str) -> int:
        return self.emit(line.removesuffix("\r\n") + self.ending)
