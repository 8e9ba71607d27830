"""Magento's product file, with its configurable products and its packed attributes."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from mm_attr.catalogue.columns import column_key
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.fields import Field, Row

PACKED, VARIATIONS, STORE_VIEW = (
    "additional_attributes",
    "configurable_variations",
    "store_view_code",
)
PHOTOS = ("base_image", "additional_images", "small_image", "thumbnail_image")
# An export packs these. A file that was made for the importer may give them columns.
UNPACKED = ("color", "material", "pattern", "gender", "style", "activity", "climate")
NO_PHOTO = "no_selection"
MEDIA_PATH = re.compile("/[^/]/[^/]/")  # the first two letters of the file's name
MEDIA_FOLDERS = ("", "images", "pub/media/catalog/product", "var/import/images")
# The export option Fields Enclosure puts each value in quotation marks.
ENCLOSED = re.compile(r'\w+="')
ENCLOSED_VALUE = re.compile(r'"((?:[^"]+|"")*)"?')
PART = {False: re.compile("[^,]+"), True: re.compile(r'(?:[^,"]+|"[^"]*"?)+')}


def value_spans(cell: str, is_enclosed: bool = False) -> dict[str, tuple[int, int]]:
    """Find each value in `a=1,b=2`. As in the importer, a part with no `=` continues a value."""
    spans: dict[str, tuple[int, int]] = {}
    code = None
    for part in PART[is_enclosed].finditer(cell):
        name, equals, _ = part[0].partition("=")
        if equals:
            code = column_key(name)
            spans[code] = part.start() + len(name) + 1, part.end()
        elif code is not None:
            spans[code] = spans[code][0], part.end()
    return spans


def _variations(cell: str) -> Iterator[dict[str, str]]:
    for variation in cell.split("|"):
        yield {code: variation[a:b].strip() for code, (a, b) in value_spans(variation).items()}


def _of_variants(shop: Shop, row: Row, code: str) -> list[str]:
    """Return the values that a configurable product's variants have for an attribute."""
    cell = shop.cell(row, VARIATIONS)
    return list(dict.fromkeys(v[code] for v in _variations(cell) if v.get(code))) if cell else []


@dataclass(kw_only=True)
class _Column(Field):
    shop: Shop
    code: str

    def is_open(self, row: Row) -> bool:
        return not _of_variants(self.shop, row, self.code)

    def spell(self, value: str) -> str:
        # No escape keeps the importer from making two categories of a name with a comma.
        return "" if self.separator == "," and "," in value else super().spell(value)


@dataclass(kw_only=True)
class _Packed(_Column):
    is_column: ClassVar = False
    is_enclosed: bool

    def text(self, row: Row) -> str:
        cell = super().text(row)
        start, end = value_spans(cell, self.is_enclosed).get(self.code, (0, 0))
        text = cell[start:end].strip()
        if self.is_enclosed:
            text = ENCLOSED_VALUE.sub(lambda value: value[1].replace('""', '"'), text)
        return text or "|".join(_of_variants(self.shop, row, self.code))

    def is_open(self, row: Row) -> bool:
        """A quotation mark that is never closed would swallow whatever is added."""
        is_unclosed = self.is_enclosed and row[self.column].count('"') % 2
        return not is_unclosed and super().is_open(row)

    def spell(self, value: str) -> str:
        starts_another = "=" in value.partition(",")[2] and not self.is_enclosed
        return "" if starts_another else value

    def join(self, values: Sequence[str], joiner: str) -> str:
        return self.spell(super().join(values, joiner))

    def put(self, row: Row, text: str) -> dict[int, str]:
        cell = row[self.column]
        if self.is_enclosed:
            text = "|".join('"' + value.replace('"', '""') + '"' for value in text.split("|"))
        if span := value_spans(cell, self.is_enclosed).get(self.code):
            return {self.column: cell[: span[0]] + text + cell[span[1] :]}
        comma = "," if cell.strip() and not cell.rstrip().endswith(",") else ""
        return {self.column: f"{cell if cell.strip() else ''}{comma}{self.code}={text}"}


class _Survey(NamedTuple):
    parents: dict[str, str]  # the configurable product of each variant, by SKU
    in_default_view: set[str]
    codes: dict[str, None]
    is_enclosed: bool


class Magento(Shop):
    name = "magento"
    described = "a Magento export"
    signature = (("sku",), ("attribute_set_code", PACKED, VARIATIONS, STORE_VIEW))
    columns: ClassVar = {"id": ("sku",), "title": ("name",), "image": PHOTOS}
    text_columns = ("short_description",)
    own_categories = ("categories",)
    blanks = ("Default Category",)
    import_suffixes = (".csv",)

    @cached_property
    def _survey(self) -> _Survey:
        parents, in_default_view = {}, set()
        codes: dict[str, None] = {}
        enclosed: dict[bool, int] = defaultdict(int)
        for row in self.rows():
            sku, packed = self.cell(row, "sku"), self.cell(row, PACKED)
            if not self.cell(row, STORE_VIEW):
                in_default_view.add(sku)
            if packed:
                is_enclosed = bool(ENCLOSED.match(packed))
                enclosed[is_enclosed] += 1
                codes |= dict.fromkeys(value_spans(packed, is_enclosed))
            for variation in _variations(self.cell(row, VARIATIONS)):
                if child := variation.pop("sku", None):
                    parents[child] = sku
                    codes |= dict.fromkeys(variation)
        return _Survey(parents, in_default_view, codes, enclosed[True] > enclosed[False])

    def is_variant(self, row: Row, previous: Row | None) -> bool:
        """A store view's row is part of its product, and so is a variant that is not on show."""
        sku, survey = self.cell(row, "sku"), self._survey
        if self.cell(row, STORE_VIEW) and sku in survey.in_default_view:
            return True
        is_on_show = self.cell(row, "visibility").lower().startswith(("catalog", "search"))
        return sku in survey.parents and not is_on_show

    def family(self, row: Row) -> str:
        sku = self.cell(row, "sku")
        return self._survey.parents.get(sku, sku)

    def more_photos(self, row: Row) -> Iterable[str]:
        return [self.cell(row, name) for name in PHOTOS]

    def photo_file(self, root: Path, path: str) -> str:
        if not MEDIA_PATH.match(path):
            return "" if path == NO_PHOTO else super().photo_file(root, path)
        places = [os.path.join(root, folder, path[1:]) for folder in MEDIA_FOLDERS]
        return next(filter(os.path.exists, [*places, path]), places[0])

    def field(self, name: str) -> Field | None:
        if column := super().field(name):
            return column
        return self.new_field(name) if column_key(name) in self._survey.codes else None

    def in_column(self, index: int) -> Field:
        code = column_key(self.header[index])
        if code == "categories":
            return _Column(index, ",", notation="A/B", shop=self, code=code)
        return _Column(index, "|", shop=self, code=code)

    def new_field(self, name: str) -> Field:
        column, code = self.find(PACKED), column_key(name)
        if column is None:
            return super().new_field(name)
        return _Packed(column, "|", shop=self, code=code, is_enclosed=self._survey.is_enclosed)

    def attribute_names(self) -> Collection[str]:
        return self._survey.codes

    def usual_attributes(self) -> list[str]:
        columns = self.find_all(*dict.fromkeys([*UNPACKED, *self.attribute_names()]))
        return [*(self.header[index].strip() for index in columns), *super().usual_attributes()]

    def import_form(self, row: Row) -> list[str]:
        """The packed cell can hold costs and stock, and the importer keeps what it leaves out."""
        cells = self.widened(row)
        if (column := self.find(PACKED)) is not None:
            cells[column] = ""
        return cells

    def import_columns(self, row: Row, changed: set[int]) -> set[int]:
        needed = map(self.find, (STORE_VIEW, "attribute_set_code", "product_type"))
        return changed | {column for column in needed if column is not None}
