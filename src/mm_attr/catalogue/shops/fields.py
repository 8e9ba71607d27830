"""Where an attribute lives in a row."""

from collections.abc import Mapping, Sequence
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
        is_spaced: Whether the shop puts a space after the separator.
        maker: Whose categories alone the column takes: `shopify` or `google`.
        standard: The key of a standard metafield, whose values are handles of a store's entries.
        allowed: The values that the platform allows, with what they mean.
    """

    is_column: ClassVar = True  # the whole cell is the attribute's, in every row
    takes_json: ClassVar = True  # a list may be written as `["a", "b"]`

    column: int
    separator: str | None = None
    escapes: bool = False
    notation: str | None = None
    is_spaced: bool = False
    maker: str | None = None
    standard: str | None = None
    allowed: Mapping[str, str] | None = None

    def text(self, row: Row) -> str:
        return row[self.column].strip() if self.column < len(row) else ""

    def values(self, text: str, is_path: bool) -> list[str]:
        if (items := json_strings(text)) is None:
            return split_list(text, self.separator)
        return [item.strip() for item in items] if self.separator and not is_path else [text]

    def is_open(self, row: Row) -> bool:
        """Say whether a blank in this row can be filled without harm to the product."""
        return True

    def spell(self, value: str) -> str:
        """Return a value as the importer takes it, or nothing if it cannot."""
        if self.separator and self.escapes and json_strings(value) is None:
            return escape(value, self.separator)
        return value

    def join(self, values: Sequence[str], joiner: str) -> str:
        """Return spelt values as one list, or nothing if the importer would not take it."""
        return joiner.join(values)

    def put(self, row: Row, text: str) -> dict[int, str]:
        """Return the cells that give a row this text, by column."""
        return {self.column: text}
