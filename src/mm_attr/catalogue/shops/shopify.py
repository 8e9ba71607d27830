"""Shopify's product export, in which a product's later rows repeat its handle."""

from functools import cached_property
from typing import ClassVar

from mm_attr.catalogue.shops.base import Row, Shop

HANDLES = ("Handle", "URL handle")


class Shopify(Shop):
    signature = (HANDLES, ("Title",))
    columns: ClassVar = {
        "id": HANDLES,
        "description": ("Body (HTML)",),
        "image": ("Image Src", "Product image URL"),
    }
    blanks = ("Uncategorized",)

    @cached_property
    def _handle_and_title(self) -> list[int]:
        handle = next(name for name in HANDLES if self.table.find(name) is not None)
        return [self.table.require(handle), self.table.require("Title")]

    def is_variant(self, row: Row, previous: Row | None) -> bool:
        handle, title = self._handle_and_title
        same_handle = previous is not None and row[handle] == previous[handle]
        return bool(row[handle].strip()) and (same_handle or not row[title].strip())
