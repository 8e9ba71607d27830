"""A Google Merchant feed, in which each variant is a product with attributes of its own."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

from mm_attr.catalogue.cells import json_strings
from mm_attr.catalogue.columns import column_key
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.fields import Field, Row

SLASHED_LISTS = ("color", "material")
CATEGORY = "google_product_category"


def _key(name: str) -> str:
    """Feeds spell one attribute `g:image_link`, `image_link` or `image link`."""
    return column_key(name).removeprefix("g:").replace(" ", "_")


class _Attribute(Field):
    def values(self, text: str, is_path: bool) -> list[str]:
        if repeated := json_strings(text):
            return [value.strip() for value in repeated]
        values = super().values(text, is_path)
        has_initials = any(len(value) == 1 and value.isascii() for value in values)  # as in N/A
        return [text] if self.separator == "/" and has_initials else values


class GoogleFeed(Shop):
    name = "google"
    signature = (("id",), ("title",), ("image_link", "item_group_id", CATEGORY))
    columns: ClassVar = {
        "id": ("id",),
        "description": ("description", "summary"),  # Atom calls it a summary
        "image": ("image_link",),
    }
    import_suffixes = (".tsv", ".txt", ".csv")

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for index, name in enumerate(self.table.header):
            columns.setdefault(_key(name), []).append(index)
        return columns

    def find_all(self, *names: str) -> list[int]:
        """A text feed may repeat a column, as XML repeats an element."""
        return [index for name in names for index in self._by_key.get(_key(name), ())]

    def add_column(self, name: str) -> int:
        return super().add_column(name.removeprefix("g:"))

    def family(self, row: Row) -> str:
        """Some feeds put the product's type here, which would make one product of a whole shelf."""
        group = self.cell(row, "item_group_id")
        return "" if group == self.cell(row, "product_type") else group

    def more_photos(self, row: Row) -> Iterable[str]:
        return [row[index] for index in self.find_all("additional_image_link")]

    def in_column(self, index: int) -> Field:
        key = _key(self.header[index])
        separator = "/" if key in SLASHED_LISTS else None
        return _Attribute(index, separator, notation="A > B" if key == CATEGORY else None)

    def import_form(self, row: Row) -> list[str]:
        """A text feed separates the values of a repeated element by commas."""
        return [",".join(json_strings(cell) or [cell]) for cell in self.widened(row)]
