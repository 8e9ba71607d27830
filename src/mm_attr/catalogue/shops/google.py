"""A Google Merchant feed, in which each variant is a product with attributes of its own."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import ClassVar

from mm_attr.catalogue.cells import json_strings
from mm_attr.catalogue.columns import column_key
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.fields import Field, Row

SLASHED_LISTS = ("color", "material")
CATEGORY = "google_product_category"
MAX_LISTED = 3  # a main colour or material, and two more
ATTRIBUTES = ("color", "gender", "age_group", "material", "pattern")
ALLOWED = {
    "gender": {"male": "for men or boys", "female": "for women or girls", "unisex": "for anyone"},
    "age_group": {
        "newborn": "for babies up to 3 months old",
        "infant": "for babies of 3 to 12 months",
        "toddler": "for children of 1 to 5 years",
        "kids": "for children of 5 to 13 years",
        "adult": "for teenagers and adults",
    },
}


class _Attribute(Field):
    takes_json: ClassVar = False  # which is only how a repeated element is read

    def values(self, text: str, is_path: bool) -> list[str]:
        if repeated := json_strings(text):
            return [value for each in repeated for value in self._listed(each.strip(), is_path)]
        return self._listed(text, is_path)

    def _listed(self, text: str, is_path: bool) -> list[str]:
        values = super().values(text, is_path)
        has_initials = any(len(value) == 1 and value.isascii() for value in values)  # as in N/A
        return [text] if self.separator == "/" and has_initials else values

    def join(self, values: Sequence[str], joiner: str) -> str:
        is_too_long = self.separator == "/" and len(values) > MAX_LISTED
        return "" if is_too_long else super().join(values, joiner)


class GoogleFeed(Shop):
    name = "google"
    described = "a Google Merchant feed"
    signature = (("id",), ("title",), ("image_link", "item_group_id", CATEGORY))
    columns: ClassVar = {
        "id": ("id",),
        "description": ("description", "summary"),  # Atom calls it a summary
        "image": ("image_link",),
    }
    categories: ClassVar = {"google": (CATEGORY,)}
    why_left_out = "no product has a value, or they are free text"
    import_suffixes = (".tsv", ".txt", ".csv")

    @staticmethod
    def key(name: str) -> str:
        """Feeds spell one attribute `g:image_link`, `image_link` or `image link`."""
        return column_key(name).removeprefix("g:").replace(" ", "_")

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for index, name in enumerate(self.table.header):
            columns.setdefault(self.key(name), []).append(index)
        return columns

    def find_all(self, *names: str) -> list[int]:
        """A text feed may repeat a column, as XML repeats an element."""
        return [index for name in names for index in self._by_key.get(self.key(name), ())]

    def add_column(self, name: str) -> int:
        return super().add_column(name.removeprefix("g:"))

    def family(self, row: Row) -> str:
        """Some feeds put the product's type here, which would make one product of a whole shelf."""
        group = self.cell(row, "item_group_id")
        return "" if group == self.cell(row, "product_type") else group

    def more_photos(self, row: Row) -> Iterable[str]:
        return [row[index] for index in self.find_all("additional_image_link")]

    def in_column(self, index: int) -> Field:
        key = self.key(self.header[index])
        separator = "/" if key in SLASHED_LISTS else None
        maker, allowed = self.maker_of(index), ALLOWED.get(key)
        notation = "A > B" if maker else None
        return _Attribute(index, separator, notation=notation, maker=maker, allowed=allowed)

    def usual_attributes(self) -> list[str]:
        found = {name: self.find(name) for name in ATTRIBUTES}
        return [name if i is None else self.header[i].strip() for name, i in found.items()]

    def import_form(self, row: Row) -> list[str]:
        """A text feed separates the values of a repeated element by commas."""
        return [",".join(json_strings(cell) or [cell]) for cell in self.widened(row)]
