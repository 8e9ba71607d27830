"""What a platform's columns and rows mean. As it stands, it describes a plain table."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from mm_attr.catalogue.columns import Columns

Row = Sequence[str]


class Shop:
    # A table with one name from each entry is this shop's.
    signature: ClassVar[tuple[tuple[str, ...], ...]] = ()
    columns: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # the usual names of each input
    blanks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, table: Columns) -> None:
        self.table = table

    def is_variant(self, row: Row, previous: Row | None) -> bool:
        return False
