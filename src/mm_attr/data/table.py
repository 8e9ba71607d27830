"""Reading a CSV file row by row, and writing one in the same style."""

import csv
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from mm_attr.errors import InputError

DELIMITERS = ",;\t"
MAX_LINES_ABOVE_HEADER = 10
MAX_CELL_CHARACTERS = 1_000_000
BYTE_ORDER_MARK = "\ufeff"
OTHER_FORMATS = {".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".gz", ".zip"}


def column_key(name: str) -> str:
    """Column names match whatever their letter case and the spaces around them."""
    return name.strip().casefold()


def is_empty(row: list[str]) -> bool:
    return not any(map(str.strip, row))


@dataclass
class Table:
    """A CSV file whose cells are all text."""

    path: Path
    encoding: str
    delimiter: str
    preamble: list[list[str]]
    header: list[str]

    @classmethod
    def open(cls, path: Path, expected: Collection[str], encoding: str = "utf-8") -> "Table":
        """Find the separator and the header row: those that show the most `expected` columns."""
        if path.suffix.lower() in OTHER_FORMATS or path.is_dir():
            raise InputError(
                f"{path} is not a CSV file. Save the table as CSV, or name its --corpus."
            )
        keys = set(map(column_key, expected))
        candidates = []
        for delimiter in DELIMITERS:
            rows: list[list[str]] = []
            with suppress(csv.Error):  # the wrong separator, or a fault that `rows` will report
                reader = csv.reader(_lines(path, encoding), delimiter=delimiter)
                rows.extend(islice(reader, MAX_LINES_ABOVE_HEADER + 1))
            candidates += [
                cls(path, encoding, delimiter, rows[:index], row)
                for index, row in enumerate(rows)
                if not is_empty(row)
            ]
        if not candidates:
            raise InputError(f"{path} is empty. It needs a header row and a row for each product.")
        return max(
            candidates,
            key=lambda table: (
                len(keys.intersection(map(column_key, table.header))),
                -len(table.preamble),
                len(table.header),
            ),
        )

    def find(self, name: str) -> int | None:
        """Return a column's index. An exact spelling wins over one that differs in case."""
        exact = [i for i, cell in enumerate(self.header) if cell == name]
        found = exact or [i for i, c in enumerate(self.header) if column_key(c) == column_key(name)]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns called {name!r}. Rename one.")
        return found[0] if found else None

    def require(self, name: str) -> int:
        index = self.find(name)
        if index is None:
            columns = ", ".join(repr(cell[:40]) for cell in self.header)
            raise InputError(f"{self.path} has no column {name!r}. Its columns are {columns}.")
        return index

    def rows(self) -> Iterator[list[str]]:
        """Yield the rows below the header. Those with content are as long as the header."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        reader = csv.reader(_lines(self.path, self.encoding), delimiter=self.delimiter, strict=True)
        line = 1
        try:
            for index, row in enumerate(reader):
                if index > len(self.preamble):
                    yield row if is_empty(row) else self._fit(row, line)
                line = reader.line_num + 1
        except csv.Error as error:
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

    @contextmanager
    def rewrite(self, out: Path, header: list[str]) -> Iterator[Callable[[list[str]], object]]:
        """Write rows to `out` in this file's style. `out` appears whole or not at all."""
        with open(self.path, encoding=self.encoding, newline="") as source:
            first_line = source.readline()
        ending = first_line[len(first_line.rstrip("\r\n")) :] or "\n"
        partial = out.with_name(f".{out.name}.{os.getpid()}.partial")
        try:
            with open(partial, "w", encoding=self.encoding, newline="") as file:
                if first_line.startswith(BYTE_ORDER_MARK):
                    file.write(BYTE_ORDER_MARK)
                writer = csv.writer(_LineEnding(file.write, ending), delimiter=self.delimiter)
                writer.writerows([*self.preamble, header])
                yield writer.writerow
                file.flush()
                os.fsync(file.fileno())
            partial.replace(out)
        except UnicodeEncodeError as error:
            raise InputError(
                f"A filled value cannot be written in {self.encoding}. Save {self.path} as UTF-8."
            ) from error
        finally:
            partial.unlink(missing_ok=True)


@dataclass
class _LineEnding:
    """Swaps the line ending last, as `csv` quotes a bare CR only while its ending has one."""

    emit: Callable[[str], int]
    ending: str

    def write(self, line: str) -> int:
        return self.emit(line.removesuffix("\r\n") + self.ending)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with open(path, encoding=encoding, newline="") as file:
            for line in chain([file.readline().removeprefix(BYTE_ORDER_MARK)], file):
                if "\0" in line:
                    raise UnicodeError
                yield line
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as CSV UTF-8, or name its encoding, "
            "such as --encoding utf-16 or --encoding cp1252."
        ) from error
    except LookupError as error:
        raise InputError(f"{encoding!r} is not an encoding. Try utf-16 or cp1252.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
