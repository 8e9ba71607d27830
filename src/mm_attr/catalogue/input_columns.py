"""Which columns hold a product's id, text and photos."""

import logging
import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from mm_attr.catalogue.cells import plain_text
from mm_attr.catalogue.languages import language_of
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photo_columns import PhotoColumns
from mm_attr.catalogue.shops.base import Shop

logger = logging.getLogger(__name__)

STANDARD_COLUMNS = ("id", "title", "description", "image")
TEXT_ROLES = ("title", "description")
PATTERN_FIELD = re.compile(r"\{([^{}]+)\}")
LANGUAGE_PRODUCTS, LANGUAGE_CHARACTERS = 300, 2000


class InputColumns:
    """Those of `layout`, else of a `remembered` one, else the shop's that hold no labels."""

    def __init__(
        self, shop: Shop, layout: Layout, remembered: Layout | None, label_columns: Collection[int]
    ) -> None:
        self.shop, self.layout, self.remembered = shop, layout, remembered or Layout()
        self.table = table = shop.table
        self.label_columns = label_columns
        self.id_column = self._input_column("id")
        self.group_column = self._input_column("group_by")
        # Text of a kind that the model never trained on would only mislead it.
        roles = [role for role in TEXT_ROLES if getattr(self.remembered, role)] or [*TEXT_ROLES]
        self.text_roles = {
            role: self._input_column(role)
            for role in TEXT_ROLES
            if role in roles or getattr(layout, role)
        }
        if layout.text:
            self.further_text = list(map(table.require, layout.text))
        else:
            self.further_text = self._remembered_text() if remembered else self._shop_text()
        title, description = (_present([self.text_roles.get(role)]) for role in TEXT_ROLES)
        # The description comes last, as the GRU reads only the start of a long text.
        self.text_columns = [*title, *self.further_text, *description]
        self.image_root = Path(layout.image_root or table.path.parent).absolute()
        self.photos = PhotoColumns(self.shop, self._image_pattern(), self.image_root)

    @property
    def described_by(self) -> list[int]:
        """The title and the description."""
        return _present(list(self.text_roles.values()))

    def _input_column(self, role: str) -> int | None:
        if given := getattr(self.layout, role):
            return self.table.require(given)
        remembered = getattr(self.remembered, role)
        names = [remembered, *self.shop.columns.get(role, ()), role * (role in STANDARD_COLUMNS)]
        found = _present([self.shop.find(name) for name in names if name])
        if found and (remembered or found[0] not in self.label_columns):
            return found[0]
        if remembered and role in (*TEXT_ROLES, "image"):
            self._report_absent(remembered, role)
        return None

    def _shop_text(self) -> list[int]:
        taken = {*self.label_columns, *self.text_roles.values(), self.id_column}
        return [i for i in self.shop.find_all(*self.shop.text_columns) if i not in taken]

    def _remembered_text(self) -> list[int]:
        columns = {name: self.table.find(name) for name in self.remembered.text}
        for name in (name for name, index in columns.items() if index is None):
            self._report_absent(name, "text")
        return _present(list(columns.values()))

    def _report_absent(self, name: str, role: str) -> None:
        logger.warning(
            "The model was trained with the column %r, which %s lacks. --%s names another.",
            *(name, self.table.path, role),
        )

    def _image_pattern(self) -> list[str | int]:
        """Return the parts of a photo's path: literal text, and the indices of cells."""
        pattern = self.layout.image or self.remembered.image or ""
        parts = PATTERN_FIELD.split(pattern)
        if len(parts) == 1:
            return [*_present([self._input_column("image")])]
        if not self.layout.image:
            usual = map(self.shop.find, [*self.shop.columns.get("image", ()), "image"])
            if columns := _present(list(usual)):
                return [columns[0]]
            if absent := [name for name in parts[1::2] if self.table.find(name) is None]:
                self._report_absent(absent[0], "image")
                return []
        return [self.table.require(part) if i % 2 else part for i, part in enumerate(parts)]


def _present(columns: Sequence[int | None]) -> list[int]:
    return [index for index in columns if index is not None]


def text_language(shop: Shop, layout: Layout) -> str:
    """Return the language of the first products' titles and descriptions."""
    names = (
        name
        for role in TEXT_ROLES
        for name in (getattr(layout, role) or role, *shop.columns.get(role, ()))
    )
    columns, rows = shop.find_all(*names), islice(shop.product_rows(), LANGUAGE_PRODUCTS)
    return language_of(plain_text(row[i])[:LANGUAGE_CHARACTERS] for row in rows for i in columns)
