"""What a platform's columns and rows mean. As it stands, it describes a plain table."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from mm_attr.catalogue.columns import Columns, column_key
from mm_attr.catalogue.shops.fields import Field, Row
from mm_attr.errors import InputError


class Shop:
    """`rows` reads the table's rows that have content, afresh at each call."""

    name: ClassVar[str] = ""
    described: ClassVar[str] = ""
    # A table with one name from each entry is this shop's.
    signature: ClassVar[tuple[tuple[str, ...], ...]] = ()
    columns: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # the usual names of each input
    text_columns: ClassVar[tuple[str, ...]] = ()  # read besides the title and the description
    # The names of the column for each maker's categories, the platform's own maker first.
    categories: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    own_categories: ClassVar[tuple[str, ...]] = ()  # or for those that a shop makes up
    why_left_out: ClassVar[str] = "flags, numbers, free text, rare, or what variants differ in"
    blanks: ClassVar[tuple[str, ...]] = ()
    import_suffixes: ClassVar[tuple[str, ...]] = (".csv", ".tsv", ".txt")

    def __init__(self, table: Columns, rows: Callable[[], Iterator[Row]]) -> None:
        self.table, self.rows = table, rows
        self.header = list(table.header)  # with the columns that writing will add
        self._found: dict[tuple[str, ...], int | None] = {}

    # Columns

    def is_recognised(self) -> bool:
        return all(self.find(*names) is not None for names in self.signature)

    @staticmethod
    def key(name: str) -> str:
        """Return what all spellings of a column's name share."""
        return column_key(name)

    def find(self, *names: str) -> int | None:
        """Return the index of the first of these columns that the table has."""
        if names not in self._found:
            self._found[names] = next(iter(self.find_all(*names)), None)
        return self._found[names]

    def find_all(self, *names: str) -> list[int]:
        return [index for index in map(self.table.find, names) if index is not None]

    def cell(self, row: Row, *names: str) -> str:
        index = self.find(*names)
        return "" if index is None else row[index].strip()

    def add_column(self, name: str) -> int:
        self.header.append(name)
        return len(self.header) - 1

    def widened(self, row: Row) -> list[str]:
        return [*row, *[""] * (len(self.header) - len(row))]

    # Products

    def is_variant(self, row: Row, previous: Row | None) -> bool:
        """Say whether a row is part of another row's product."""
        return False

    def product_rows(self) -> Iterator[Row]:
        previous = None
        for row in self.rows():
            if not self.is_variant(row, previous):
                yield row
            previous = row

    def family(self, row: Row) -> str:
        """Return what this product shares with those that are its variants."""
        return ""

    def unescaped(self, description: str) -> str:
        return description

    def more_photos(self, row: Row) -> Iterable[str]:
        """Return the cells with a product's other photos."""
        return ()

    def photo_file(self, root: Path, path: str) -> str:
        return os.path.join(root, path)

    # Attributes

    def field(self, name: str) -> Field | None:
        """Return where the file keeps an attribute."""
        index = self.find(name)
        return None if index is None else self.in_column(index)

    def in_column(self, index: int) -> Field:
        return Field(index)

    def new_field(self, name: str) -> Field:
        """Return a place for an attribute that the file does not have."""
        return self.in_column(self.add_column(name))

    def make_room(self, fields: Collection[Field]) -> None:
        """Add the columns that filling all of these could need."""

    def attribute_names(self) -> Collection[str]:
        """Return the names of the attributes that have no column to themselves."""
        return ()

    def usual_attributes(self) -> list[str]:
        """Return the attributes to consider learning, when nobody has named any."""
        return [name for name in self.attribute_names() if self.find(name) is None]

    def maker_of(self, index: int) -> str | None:
        """Return whose categories a column takes."""
        key = self.key(self.header[index])
        return next(
            (m for m, names in self.categories.items() if key in map(self.key, names)), None
        )

    def absent_error(self, name: str) -> InputError:
        others = ", ".join(repr(name[:40]) for name in self.attribute_names())
        note = f" Its other attributes are {others}." if others else ""
        return InputError(f"{self.table.absent_error(name)}{note}")

    # The changes file

    def import_keys(self, id_column: int | None) -> list[int]:
        """Return the columns by which the importer finds a product."""
        if self.name:
            return self.find_all(*self.columns["id"])
        return [] if id_column is None else [id_column]

    def import_form(self, row: Row) -> list[str]:
        """Return a row as the importer should get it if nothing in it changed."""
        return self.widened(row)

    def import_columns(self, row: Row, changed: set[int]) -> set[int]:
        """Return the columns that the importer needs, to change these in a product."""
        return changed

    def import_rows(self, rows: Iterable[tuple[Row, bool]]) -> Iterator[Row]:
        """Given each row and whether it changed, yield those that the importer needs."""
        return (row for row, is_changed in rows if is_changed)
