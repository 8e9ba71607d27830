"""CSV and TSV files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from mm_attr.catalogue.files import without_gz
from mm_attr.catalogue.formats import base
from mm_attr.catalogue.formats.delimited_edits import RowEditor
from mm_attr.catalogue.formats.delimited_records import (
    TAB,
    Record,
    Records,
    has_doubtful_quotes,
    is_quoted,
)
from mm_attr.catalogue.formats.patching import Edit, write_patched
from mm_attr.errors import InputError

DELIMITERS = ",;\t|"
ROWS_THAT_SHOW_HABITS = 1000

# By a row's number, its line and a fingerprint of what it should hold once it is filled.
Doubtful = dict[int, tuple[int, int]]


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
        doubtful: Doubtful = {}
        write_patched(self.path, out, self.encoding, self._edits(added, changes, doubtful))
        self._check_copy(out, doubtful)

    def _edits(
        self, added: Sequence[str], changes: base.Changes, doubtful: Doubtful
    ) -> Iterator[Edit]:
        (header, rows), width = self._header_and_rows(), len(self.header)
        editor = RowEditor(
            self.delimiter,
            width,
            len(added),
            quotes_text=all(map(is_quoted, header[2])),
            escapes_quotes=self.delimiter != TAB or self._shows_escaped_quotes(),
        )
        named = header, dict(enumerate(added, start=width))
        for number, (record, cells) in enumerate(chain([named], base.with_changes(rows, changes))):
            line, _, fields, row = record
            if record is header or (
                fields is not row and has_doubtful_quotes(fields, self.delimiter)
            ):
                doubtful[number] = line, _fingerprint(dict(enumerate(row[:width])) | dict(cells))
            if cells or added:
                yield from editor.edits(record, cells)

    def _check_copy(self, out: Path, doubtful: Doubtful) -> None:
        """A new cell can pair up with a stray mark, or make a quoted cell look like rows."""
        with suppress(InputError):
            copy = DelimitedTable(out, self.header, self.encoding, None)
            rows = islice(chain([copy.header], copy.rows()), max(doubtful) + 1)
            for number, row in enumerate(rows):
                if number in doubtful and doubtful[number][1] == _fingerprint(dict(enumerate(row))):
                    del doubtful[number]
        for line, _ in doubtful.values():
            cause = "this would be misread in the filled file."
            raise base.line_error(self.path, line, f"{cause} Remove stray quotation marks near it.")

    def _shows_escaped_quotes(self) -> bool:
        rows = islice(self._header_and_rows()[1], ROWS_THAT_SHOW_HABITS)
        return any('""' in f[1:-1] and is_quoted(f) for _, _, fields, _ in rows for f in fields)


def _fingerprint(cells: Mapping[int, str]) -> int:
    return hash(frozenset((index, text) for index, text in cells.items() if text))
