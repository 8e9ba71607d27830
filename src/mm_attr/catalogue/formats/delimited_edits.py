"""Putting text into the cells of a delimited record."""

import re
from collections.abc import Mapping

from mm_attr.catalogue.formats.delimited_records import QUOTE, Record, is_quoted
from mm_attr.catalogue.formats.patching import Edit


class RowEditor:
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
