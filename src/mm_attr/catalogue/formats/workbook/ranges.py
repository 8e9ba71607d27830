"""References such as `B7` and `A1:F30`. Rows and columns count from one."""

import re
from functools import cache
from typing import NamedTuple

LAST_COLUMN = 16_384
CELL = r"\$?([A-Za-z]{1,3})\$?([0-9]{1,7})"
RANGE = re.compile(f"{CELL}(?::{CELL})?")


@cache
def column_number(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"{letters!r} is not a column")
    return sum((ord(c) - ord("@")) * 26**i for i, c in enumerate(reversed(letters.upper())))


def cell_name(column: int, row: int) -> str:
    letters = ""
    while column:
        column, last = divmod(column - 1, 26)
        letters = chr(ord("A") + last) + letters
    return f"{letters}{row}"


class Range(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def parse(cls, reference: str) -> Range | None:
        if not (found := RANGE.fullmatch(reference)):
            return None
        left, top, right, bottom = found.groups()
        return cls(column_number(left), int(top), column_number(right or left), int(bottom or top))

    def __str__(self) -> str:
        return f"{cell_name(self.left, self.top)}:{cell_name(self.right, self.bottom)}"
