"""Where an attribute lives in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from mm_attr.catalogue.cells import escape, json_strings, split_list

Row = Sequence[str]
NO_COLUMN = -1  # for a field whose place differs from row to row


@dataclass
class Field:
    """An attribute with a column to itself. Shops derive those that share or span columns.

    Attributes:
        column: Its index, which is past the end of the file's rows if the column is to be added.
        separator: What stands between the values of a list.
        escapes: Whether a backslash makes the separator part of a value.
        notation: How the shop writes a path here, as an example such as `A/B`.
    """

    is_column: ClassVar = True  # the whole cell is the attribute's, in every row

    column: int
    separator: str | None = None
    escapes: bool = False
    notation: str | None = None

    def text(self, row: Row) -> str:
        return row[self.column].strip() if self.column < len(row) else ""

    def values(self, text: str, is_path: bool) -> list[str]:
        is_json = is_path and json_strings(text) is not None
        return [text] if is_json else split_list(text, self.separator)

    def is_open(self, row: Row) -> bool:
        """Say whether a blank in this row can be filled without harm to the product."""
        return True

    def spell(self, value: str) -> str:
        """Return a value as the importer takes it, or nothing if it cannot."""
        if self.separator and self.escapes and json_strings(value) is None:
            return escape(value, self.separator)
        return value

    def put(self, row: Row, text: str) -> dict[int, str]:
        """Return the cells that give a row this text, by column."""
        return {self.column: text}
