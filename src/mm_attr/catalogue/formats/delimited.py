"""CSV and TSV files."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from mm_attr.catalogue.files import without_gz
from mm_attr.catalogue.formats import base
from mm_attr.catalogue.formats.delimited_records import QUOTE, TAB, Record, Records, is_quoted
from mm_attr.catalogue.formats.patching import Edit, write_patched
from mm_attr.errors import InputError

DELIMITERS = ",;\t|"
ROWS_THAT_SHOW_HABITS = 1000


class DelimitedTable(base.Table):
    suffixes = (".csv", ".tsv", ".txt")
    is_text = runs_formulas = True

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        self.path, self.encoding = path, encoding
        candidates, errors = [], []
        is_tsv = without_gz(path).suffix.lower() == ".tsv"
        for delimiter in dict.fromkeys(TAB * is_tsv + DELIMITERS):  # the first wins a tie
            top = islice(Records(path, encoding, delimiter), base.MAX_LINES_ABOVE_HEADER + 1)
            try:
                for index, (*_, row) in enumerate(top):
                    if not base.is_empty(row):
                        rank = base.header_rank(row, index, expected)
                        candidates.append((rank, delimiter, index, row))
            except InputError as error:  # the wrong separator, or a fault that `rows` will report
                errors.append(error)
        if not candidates:
            raise errors[0] if errors else self.empty_error()
        _, self.delimiter, self.header_index, self.header = max(candidates, key=lambda c: c[0])
        base.check_column_count(len(self.header), path)

    def _header_and_rows(self) -> tuple[Record, Iterator[Record]]:
        records = Records(self.path, self.encoding, self.delimiter)
        remaining = islice(records, self.header_index, None)
        header = next(remaining, None)
        if header is None:
            raise self.empty_error()
        records.width = len(self.header)
        return header, remaining

    def rows(self) -> Iterator[list[str]]:
        width, first_width = len(self.header), 0
        for line, _, fields, row in self._header_and_rows()[1]:
            if not first_width and not base.is_empty(row):
                first_width = len(row)
            if len(row) == width:
                yield row
                continue
            # Blank extra cells are harmless, unless a comma in a sentence pushed them out.
            pushed_out = len(row) > max(width, first_width) and any(
                field[:1] == " " and field.strip() for field in fields
            )
            if pushed_out or not base.is_empty(row[width:]):
                raise base.line_error(
                    self.path,
                    line,
                    f"{len(row)} cells under {width} columns. "
                    f"Put quotation marks around any cell that contains {self.delimiter!r}.",
                )
            yield row[:width] + [""] * (width - len(row))

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        write_patched(self.path, out, self.encoding, self._edits(added, changes))

    def _edits(self, added: Sequence[str], changes: base.Changes) -> Iterator[Edit]:
        header, rows = self._header_and_rows()
        editor = _RowEditor(
            self.delimiter,
            len(self.header),
            len(added),
            quotes_text=all(map(is_quoted, header[2])),
            escapes_quotes=self.delimiter != TAB or self._shows_escaped_quotes(),
        )
        yield from editor.edits(header, dict(enumerate(added, start=len(self.header))))
        for record, cells in base.with_changes(rows, changes):
            if cells or added:
                yield from editor.edits(record, cells)

    def _shows_escaped_quotes(self) -> bool:
        rows = islice(self._header_and_rows()[1], ROWS_THAT_SHOW_HABITS)
        return any('""' in f[1:-1] and is_quoted(f) for _, _, fields, _ in rows for f in fields)


class _RowEditor:
    """Spells new cells as the file spells its own."""

    def __init__(
        self, delimiter: str, width: int, added: int, *, quotes_text: bool, escapes_quotes: bool
    ) -> None:
        self.delimiter, self.width, self.added = delimiter, width, added
        self.quotes_text = quotes_text
        quote = QUOTE if escapes_quotes else f"^{QUOTE}"
        self.needs_quotes = re.compile(rf"[{delimiter}\r\n]|{quote}").search

    def edits(self, record: Record, cells: Mapping[int, str]) -> list[Edit]:
        _, offset, fields, _ = record
        present = min(len(fields), self.width)  # new columns go before any blank extra cells
        quotes_all = (
            present > 1 and fields[0][:1] == QUOTE and all(map(is_quoted, fields[:present]))
        )
        # A whole row stays whole, and a short one grows only as far as its last new cell.
        width = self.width + self.added if present == self.width and fields != [""] else present
        edits = []
        for index in sorted(cells):
            if index < present:
                old, start = fields[index], offset + len("".join(fields[:index])) + index
                quoted = quotes_all or bool(old and is_quoted(old))
                edits.append((start, start + len(old), self._spell(cells[index], quoted)))
            width = max(width, index + 1)
        if width > present:
            end = offset + len(self.delimiter.join(fields[:present]))
            new = [self._spell(cells.get(i, ""), quotes_all) for i in range(present, width)]
            edits.append((end, end, self.delimiter + self.delimiter.join(new)))
        return edits

    def _spell(self, text: str, quoted: bool) -> str:
        if quoted or self.needs_quotes(text) or (self.quotes_text and text and not text.isdigit()):
            return QUOTE + text.replace(QUOTE, '""') + QUOTE
        return text
