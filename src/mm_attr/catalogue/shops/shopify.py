"""Shopify's product export, in which a product's later rows repeat its handle."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from mm_attr.catalogue.cells import escape
from mm_attr.catalogue.columns import column_key
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.fields import NO_COLUMN, Field, Row
from mm_attr.catalogue.shops.metafields import as_handle, column_names, metafield, standard_key
from mm_attr.errors import InputError

logger = logging.getLogger(__name__)

HANDLES = ("Handle", "URL handle")
PHOTOS = ("Image Src", "Product image URL")
VARIANT_PHOTOS = ("Variant Image", "Variant image URL")
CATEGORY = "Product Category"
GOOGLE_CATEGORY = "Google Shopping / Google Product Category"
OPTIONS = (1, 2, 3)
OPTION_COLUMN = re.compile(r"option[123] (name|value|linked ?to)")
# Without the first, the importer makes a draft active. The others default to true.
VISIBILITY = ("Status", "Published", "Published on online store")


@dataclass
class _Product:
    """What all the rows of one handle say. Options go by their number."""

    photos: list[str] = field(default_factory=list)
    variant_photos: list[str] = field(default_factory=list)
    names: dict[int, str] = field(default_factory=dict)
    links: dict[int, str] = field(default_factory=dict)
    values: dict[int, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))

    def of_variants(self) -> set[str]:
        """Return the names of what differs between the variants, or is an option's source."""
        varying = (name for n, name in self.names.items() if len(self.values[n]) > 1)
        return {name for text in (*varying, *self.links.values()) for name in column_names(text)}


@dataclass(kw_only=True)
class _Column(Field):
    shop: Shopify
    name: str

    def is_open(self, row: Row) -> bool:
        if OPTION_COLUMN.fullmatch(column_key(self.name)):
            return False
        return column_names(self.name).isdisjoint(self.shop.product(row).of_variants())

    def spell(self, value: str) -> str:
        if not self.standard:
            return super().spell(value)
        return "; ".join(as_handle(part.strip()) for part in value.split(";"))


@dataclass(kw_only=True)
class _Option(Field):
    """An option's values over all the variants. Writing one would replace the variants."""

    is_column: ClassVar = False
    shop: Shopify
    key: str

    def text(self, row: Row) -> str:
        product, separator = self.shop.product(row), self.separator or ""
        numbers = (n for n, name in product.names.items() if column_key(name) == self.key)
        return separator.join(escape(v, separator) for n in numbers for v in product.values[n])

    def is_open(self, row: Row) -> bool:
        return False

    def spell(self, value: str) -> str:
        return ""

    def put(self, row: Row, text: str) -> dict[int, str]:
        return {}


class Shopify(Shop):
    name = "shopify"
    described = "a Shopify export"
    signature = (HANDLES, ("Title",))
    columns: ClassVar = {"id": HANDLES, "description": ("Body (HTML)",), "image": PHOTOS}
    text_columns = ("Type", "Tags", "Vendor")
    categories: ClassVar = {"shopify": (CATEGORY,), "google": (GOOGLE_CATEGORY,)}
    why_left_out = "no product has a value, or they are free text"
    blanks = ("Uncategorized",)
    import_suffixes = (".csv",)

    @cached_property
    def _products(self) -> dict[str, _Product]:
        """A sorted spreadsheet scatters a product's rows, so they are gathered by handle."""
        products: dict[str, _Product] = defaultdict(_Product)
        for row in self.rows():
            if not (handle := self.cell(row, *HANDLES)):
                continue
            product = products[handle]
            product.photos += filter(None, [self.cell(row, *PHOTOS)])
            product.variant_photos += filter(None, [self.cell(row, *VARIANT_PHOTOS)])
            for n in OPTIONS:
                if name := self.cell(row, f"Option{n} Name"):
                    product.names.setdefault(n, name)
                if value := self.cell(row, f"Option{n} Value"):
                    product.values[n][value] = None
                if link := self.cell(row, f"Option{n} Linked To", f"Option{n} LinkedTo"):
                    product.links[n] = link
        return products

    def product(self, row: Row) -> _Product:
        return self._products[self.cell(row, *HANDLES)]

    def is_variant(self, row: Row, previous: Row | None) -> bool:
        handle = self.cell(row, *HANDLES)
        same_handle = previous is not None and handle == self.cell(previous, *HANDLES)
        return bool(handle) and (same_handle or not self.cell(row, "Title"))

    def more_photos(self, row: Row) -> Iterable[str]:
        product = self.product(row)
        return [*product.photos, *product.variant_photos]

    def _find_metafield(self, name: str) -> int | None:
        # A whole name is matched by its id, as the label changes with the shop's language.
        wanted = found["id"] if (found := metafield(name)) else column_key(name)
        matches = [
            i for i, column in enumerate(self.table.header) if wanted in column_names(column)
        ]
        if len(matches) > 1:
            names = " and ".join(repr(self.header[index]) for index in matches)
            raise InputError(
                f"{name!r} could be {names}. Give the whole name, or remove the other."
            )
        return next(iter(matches), None)

    def field(self, name: str) -> Field | None:
        if column := super().field(name):
            return column
        if (index := self._find_metafield(name)) is not None:
            return self.in_column(index)
        if column_key(name) not in map(column_key, self.attribute_names()):
            return None
        logger.warning("%s is an option, so it is never filled: that would change variants.", name)
        return _Option(NO_COLUMN, ";", shop=self, key=column_key(name))

    def in_column(self, index: int) -> Field:
        name = self.header[index]
        separator = ";" if metafield(name) else "," if column_key(name) == "tags" else None
        maker = self.maker_of(index)
        return _Column(
            index,
            separator,
            notation="A > B" if maker == self.name else None,
            is_spaced=True,
            maker=maker,
            standard=standard_key(name),
            shop=self,
            name=name,
        )

    def usual_attributes(self) -> list[str]:
        return [name.strip() for name in self.table.header if standard_key(name)]

    def attribute_names(self) -> Collection[str]:
        names = {name for product in self._products.values() for name in product.names.values()}
        return sorted(names - {"Title"})

    def import_keys(self, id_column: int | None) -> list[int]:
        if len(self.find_all("Title", "Option1 Name", "Option1 Value")) < 3:
            raise InputError(
                f"{self.table.path} lacks Title, Option1 Name or Option1 Value, without which "
                "Shopify's importer can delete variants. Export it again with all its columns."
            )
        return super().import_keys(id_column)

    @cached_property
    def _always_imported(self) -> set[int]:
        options = (i for i, c in enumerate(self.header) if OPTION_COLUMN.fullmatch(column_key(c)))
        return {*self.find_all("Title", *VISIBILITY), *options}

    def import_columns(self, row: Row, changed: set[int]) -> set[int]:
        linked = map(self._find_metafield, self.product(row).links.values())
        columns = changed | {index for index in linked if index is not None}
        # A category metafield exists only under its product's category.
        if any(standard_key(self.header[index]) for index in columns):
            columns.update(self.find_all(CATEGORY))
        return columns | self._always_imported

    def import_rows(self, rows: Iterable[tuple[Row, bool]]) -> Iterator[Row]:
        """Every variant of a changed product is listed, as one that is left out may be deleted."""
        by_handle, changed = defaultdict(list), {}
        for row, is_changed in rows:
            handle = self.cell(row, *HANDLES)
            if is_changed:
                changed[handle] = row
            if is_changed or self.cell(row, "Option1 Value"):  # any other row is only a photo
                by_handle[handle].append(row)
        for handle, first in changed.items():
            yield first
            yield from (row for row in by_handle[handle] if row is not first)
