"""What a catalogue's file offers, whatever its format."""

import json
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from mm_attr.catalogue.columns import Columns, column_key
from mm_attr.errors import InputError

MAX_LINES_ABOVE_HEADER = 10
MAX_CELL_CHARACTERS = 1_000_000
MAX_RECORD_CHARACTERS = 20_000_000  # of one product in JSON or XML, markup included
MAX_COLUMNS = 16_384
MAX_NESTING = 100


# For each row in turn, the text to put into its cells, by column index.
Changes = Iterable[Mapping[int, str]]


def with_changes[Record](
    records: Iterable[Record], changes: Changes
) -> Iterator[tuple[Record, Mapping[int, str]]]:
    """Pair each row with its changes, and let the code that yields those run to its end."""
    remaining = iter(changes)
    for record in records:
        yield record, next(remaining, {})
    deque(remaining, maxlen=0)


def line_error(path: Path, line: int, cause_and_cure: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause_and_cure}")


def check_cell_lengths(row: Iterable[str], path: Path, line: int) -> None:
    if max(map(len, row), default=0) > MAX_CELL_CHARACTERS:
        cause = f"a cell has over {MAX_CELL_CHARACTERS:,} characters."
        raise line_error(path, line, f"{cause} Shorten it, or remove that column.")


def check_column_count(count: int, path: Path) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{path} has over {MAX_COLUMNS:,} columns. Remove those not needed.")


def is_empty(row: Sequence[str]) -> bool:
    return not any(map(str.strip, row))


def header_rank(row: Sequence[str], index: int, expected: Collection[str]) -> tuple[int, ...]:
    """The likeliest header shows the most expected columns, then comes first, then is widest."""
    return len({*map(column_key, expected)} & {*map(column_key, row)}), -index, len(row)


def cell_text(value: Any) -> str:
    """Write a typed cell as a person would. A year that became 2012.0 is 2012 again."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str) if value else ""
    return str(value)


def typed_like(text: str, kinds: Iterable[type]) -> Any:
    """Give a filled value the type of its column's cells, where it reads back as the same text."""
    for kind in kinds:
        try:
            value = json.loads(text.lower() if kind is bool else text)
            value = float(value) if kind is float and type(value) is int else value
        except ValueError, OverflowError, RecursionError:
            value = None
        if kind is list:
            return value if isinstance(value, list) else [text]
        if type(value) is kind and cell_text(value) == text:
            return value
    return text


class Table(Columns, ABC):
    """A file of rows, whose cells are read as text."""

    suffixes: ClassVar[tuple[str, ...]]
    is_text: ClassVar = False  # such a file may be gzipped
    runs_formulas: ClassVar = False  # a spreadsheet that opens it would run a cell such as =1+1

    @abstractmethod
    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        """`expected` column names help to find the header."""

    @abstractmethod
    def rows(self) -> Iterator[list[str]]:
        """Yield the rows below the header. Those with content are as long as the header."""

    @abstractmethod
    def write(self, out: Path, added: Sequence[str], changes: Changes) -> None:
        """Write a copy with `added` columns at the end, and no other difference but `changes`."""

    def empty_error(self) -> InputError:
        return InputError(
            f"{self.path} is empty. It needs column names and a row for each product."
        )
