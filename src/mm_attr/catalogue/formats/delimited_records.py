"""Splitting delimited text into records and fields, each spelt as it is in the file.

Python's `csv` does not say where a cell stands, and its limit on a cell's length is the host's.
"""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from mm_attr.catalogue.files import read_lines
from mm_attr.catalogue.formats import base
from mm_attr.errors import InputError

QUOTE, TAB, LINE_END = '"', "\t", "\r\n"
INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
is_quoted = re.compile(f'"{INSIDE_QUOTES}"').fullmatch
is_unclosed = re.compile(f'"{INSIDE_QUOTES}').fullmatch
through_closing_quote = re.compile(f'{INSIDE_QUOTES}"').match
MAX_FIELD_CHARACTERS = 2 * base.MAX_CELL_CHARACTERS + 2  # a cell of nothing but quotation marks

# Its line number, its offset in the text, its fields, and the cells that those spell.
Record = tuple[int, int, list[str], list[str]]


def has_doubtful_quotes(fields: list[str], delimiter: str) -> bool:
    """Whether a record's reading rests on how many cells its lines seem to have."""
    if delimiter == TAB:
        return any(f[:1] == QUOTE and (TAB in f or not is_quoted(f)) for f in fields)
    return delimiter * 2 in "".join(fields)


class Records:
    """One pass over a file. Once `width` is set, it helps to tell stray quotation marks."""

    def __init__(self, path: Path, encoding: str, delimiter: str) -> None:
        self.path, self.delimiter, self.width = path, delimiter, 0
        self._lines = read_lines(path, encoding)
        self._unread: deque[str] = deque()
        self._number = self._offset = 0
        mark = re.escape(delimiter)
        # Applied to text that starts with a delimiter. Only the last field can be unclosed.
        field = rf'{mark}("{INSIDE_QUOTES}(?:"(?={mark}|\Z)|\Z)|[^{mark}]*+)'
        self._fields = re.compile(field).findall

    def __iter__(self) -> Iterator[Record]:
        unread, lines, delimiter = self._unread, self._lines, self.delimiter
        while line := unread.popleft() if unread else next(lines, ""):
            number, offset = self._number + 1, self._offset
            self._number, self._offset = number, offset + len(line)
            if QUOTE in line:
                fields = self._split(line)
                cells = self._unquote(fields, number)
            else:
                fields = cells = line.rstrip(LINE_END).split(delimiter)
            if self._offset - offset > base.MAX_CELL_CHARACTERS:
                base.check_cell_lengths(cells, self.path, number)
            yield number, offset, fields, cells

    def _split(self, line: str) -> list[str]:
        fields = self._fields(self.delimiter + line.rstrip(LINE_END))
        while is_unclosed(fields[-1]):
            opening, later = fields.pop(), self._read_to_quote()
            rest = self._after_closing_quote(later)
            if self.delimiter == TAB and self._is_stray(line, len(fields), later, rest):
                self._unread.extendleft(reversed(later))
                typed, delimiter, others = opening.partition(self.delimiter)
                return [*fields, typed, *self._fields(delimiter + others)]
            if rest is None or self._swallows_rows(line, opening, later):
                raise self._quote_error(self._number)
            text = "".join([opening, line[len(line.rstrip(LINE_END)) :], *later]).rstrip(LINE_END)
            fields += [text[: len(text) - len(rest)], *self._fields(rest)]
            self._number += len(later)
            self._offset += sum(map(len, later))
            line = later[-1]
            if not rest:
                return fields
        if self.delimiter == TAB and len(fields) < self.width and self._is_lone_row(line, fields):
            return line.rstrip(LINE_END).split(TAB)  # two stray marks hid the tabs between them
        return fields

    def _read_to_quote(self) -> list[str]:
        """Take the lines up to one that could close a cell, as far as a cell may reach."""
        later, length = [], 0
        while line := self._unread.popleft() if self._unread else next(self._lines, ""):
            later.append(line)
            length += len(line)
            if length > MAX_FIELD_CHARACTERS or through_closing_quote(line):
                break
        return later

    def _after_closing_quote(self, later: list[str]) -> str | None:
        """Return the rest of the last line, if a cell properly ends there."""
        if later and (closing := through_closing_quote(later[-1])):
            rest = later[-1][closing.end() :].rstrip(LINE_END)
            if rest[:1] in ("", self.delimiter):
                return rest
        return None

    def _is_stray(self, line: str, column: int, later: list[str], rest: str | None) -> bool:
        """Whether a TSV's lines after an opening mark are rows of their own, and not its cell."""
        rows = [each for each in later if each.strip(LINE_END)]
        if not all(TAB in row for row in rows):
            return False
        if rest is None or (self._is_row(line) and self._is_row(rows[-1])):
            return True
        # Short rows, unless the cell completes its own row or shows a spreadsheet's escapes.
        return (
            self.width not in (0, column + 1 + rest.count(TAB))
            and sum(row.count(QUOTE) for row in rows) == 1
            and rows[-1].count(TAB) > rest.count(TAB)
            and not any(row[0].isspace() for row in rows)
        )

    def _swallows_rows(self, line: str, opening: str, later: list[str]) -> bool:
        """Prose is full of commas, so in a CSV only whole rows with blank cells are a sign."""
        has_blanks = any(self.delimiter * 2 in text for text in [opening, *later[:-1]])
        return has_blanks and all(map(self._is_row, [line, *later]))

    def _is_row(self, line: str) -> bool:
        return line.count(self.delimiter) + 1 == self.width

    def _is_lone_row(self, line: str, fields: list[str]) -> bool:
        return self._is_row(line) and TAB.join(fields) == line.rstrip(LINE_END)

    def _unquote(self, fields: list[str], line: int) -> list[str]:
        cells, starts_with_quotation = fields.copy(), False
        for index, field in enumerate(fields):
            if field[:1] == QUOTE:
                if is_quoted(field):
                    cells[index] = field[1:-1].replace('""', QUOTE)
                else:
                    starts_with_quotation = True
        # `"Luna" dress` is as typed, but `"27" screen, black"` was meant as one cell.
        may_be_split = starts_with_quotation and self.delimiter != TAB
        if may_be_split and any(field.count(QUOTE) % 2 for field in fields):
            raise self._quote_error(line)
        return cells

    def _quote_error(self, line: int) -> InputError:
        return base.line_error(
            self.path,
            line,
            "a cell opens with a quotation mark that is stray or unclosed, or runs on for over "
            f"{base.MAX_CELL_CHARACTERS:,} characters. Remove the mark, or close it.",
        )
