"""WooCommerce's product export, with its variations and its numbered attribute columns."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from mm_attr.catalogue.columns import column_key
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.fields import NO_COLUMN, Field, Row

OWN_COLUMNS = ("Attribute 1 name", "Visibility in catalog", "Is featured?", "Sold individually?")
PRODUCT_TYPES = ("simple", "variable", "variation", "grouped", "external")
LISTS = ("categories", "tags", "brands")
SLOT_COLUMN = re.compile(r"attribute (\d{1,4}) (name|value\(s\)|visible|global|default)")
NAME, VALUES = "name", "value(s)"
NEW_ATTRIBUTE = {"visible": "1", "global": "0"}

Slot = dict[str, int]  # the columns of one numbered attribute, by the ends of their names


def _text(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


@dataclass(kw_only=True)
class _Attribute(Field):
    """An attribute that each product keeps under whichever number was free.

    `labels` are its cells besides the values: its name, and whether it is visible and global.
    """

    is_column: ClassVar = False
    shop: WooCommerce
    labels: dict[str, str]

    def slot(self, row: Row) -> Slot | None:
        key = column_key(self.labels[NAME])
        return next((s for s in self.shop.slots if column_key(_text(row, s[NAME])) == key), None)

    def text(self, row: Row) -> str:
        return _text(row, slot[VALUES]) if (slot := self.slot(row)) else ""

    def is_open(self, row: Row) -> bool:
        return column_key(self.labels[NAME]) not in self.shop.varying(row)

    def put(self, row: Row, text: str) -> dict[int, str]:
        if slot := self.slot(row):
            return {slot[VALUES]: text}
        slot, cells = self.shop.free_slots(row)[0], self.labels | {VALUES: text}
        return {slot[part]: cell for part, cell in cells.items() if part in slot}


class WooCommerce(Shop):
    name = "woocommerce"
    described = "a WooCommerce export"
    signature = (("Name",), ("ID", "SKU"), OWN_COLUMNS)
    columns: ClassVar = {"title": ("Name",), "image": ("Images",), "id": ("ID", "SKU")}
    text_columns = ("Short description",)
    own_categories = ("Categories",)
    blanks = ("Uncategorized",)
    import_suffixes = (".csv",)

    def is_recognised(self) -> bool:
        """An export of a few chosen columns is told by their exact spelling, or by its types."""
        if super().is_recognised():
            return True
        header = set(map(str.strip, self.table.header))
        return header >= {"Name", "SKU", "Parent"} and (
            "Categories" in header
            or all(self.cell(row, "Type").startswith(PRODUCT_TYPES) for row in self.rows())
        )

    def is_variant(self, row: Row, previous: Row | None) -> bool:
        return bool(self.cell(row, "Parent"))

    def unescaped(self, description: str) -> str:
        r"""The exporter writes a line break as `\n`, and a real `\n` as `\\n`."""
        return r"\n".join(part.replace(r"\n", "\n") for part in description.split(r"\\n"))

    @cached_property
    def _numbered(self) -> dict[int, Slot]:
        numbered: dict[int, Slot] = defaultdict(dict)
        for index, name in enumerate(self.table.header):
            if found := SLOT_COLUMN.fullmatch(column_key(name)):
                numbered[int(found[1])][found[2]] = index
        return numbered

    @cached_property
    def slots(self) -> list[Slot]:
        return [slot for slot in self._numbered.values() if NAME in slot and VALUES in slot]

    def free_slots(self, row: Row) -> list[Slot]:
        return [s for s in self.slots if not (_text(row, s[NAME]) or _text(row, s[VALUES]))]

    @cached_property
    def _survey(self) -> tuple[dict[str, dict[str, str]], dict[str, set[str]]]:
        """Return each attribute's labels, and the attributes of each parent's variations."""
        labels: dict[str, dict[str, str]] = {}
        varying = defaultdict(set)
        for row in self.rows():
            for slot in self.slots:
                if not (key := column_key(_text(row, slot[NAME]))):
                    continue
                if parent := self.cell(row, "Parent"):
                    varying[parent].add(key)
                elif key not in labels:
                    parts = (part for part in (NAME, *NEW_ATTRIBUTE) if part in slot)
                    labels[key] = {part: _text(row, slot[part]) for part in parts}
        return labels, varying

    def varying(self, row: Row) -> set[str]:
        references = (self.cell(row, "SKU"), f"id:{self.cell(row, 'ID')}")
        return {key for parent in references for key in self._survey[1].get(parent, ())}

    def field(self, name: str) -> Field | None:
        if column := super().field(name):
            return column
        return self.new_field(name) if column_key(name) in self._survey[0] else None

    def in_column(self, index: int) -> Field:
        key = column_key(self.header[index])
        is_list = key in LISTS or key.endswith(VALUES)
        notation = "A > B" if key in LISTS else None
        return Field(index, "," if is_list else None, True, notation, is_spaced=True)

    def new_field(self, name: str) -> Field:
        labels = NEW_ATTRIBUTE | {NAME: name} | self._survey[0].get(column_key(name), {})
        return _Attribute(NO_COLUMN, ",", True, is_spaced=True, shop=self, labels=labels)

    def make_room(self, fields: Collection[Field]) -> None:
        if not (attributes := [field for field in fields if isinstance(field, _Attribute)]):
            return
        lacking = (
            sum(not a.slot(row) and a.is_open(row) for a in attributes) - len(self.free_slots(row))
            for row in self.rows()
            if not self.is_variant(row, None)
        )
        for _ in range(max(lacking, default=0)):
            n, parts = max(self._numbered, default=0) + 1, (NAME, VALUES, *NEW_ATTRIBUTE)
            self._numbered[n] = {part: self.add_column(f"Attribute {n} {part}") for part in parts}
            self.slots.append(self._numbered[n])

    def attribute_names(self) -> Collection[str]:
        return [labels[NAME] for labels in self._survey[0].values()]

    def import_columns(self, row: Row, changed: set[int]) -> set[int]:
        """The importer replaces all of a product's attributes by those in its row."""
        numbered = {column for slot in self._numbered.values() for column in slot.values()}
        return changed | numbered if changed & numbered else changed
