"""WooCommerce's product export, in which a variation names its parent."""

from typing import ClassVar

from mm_attr.catalogue.shops.base import Row, Shop


class WooCommerce(Shop):
    signature = (("Parent",), ("SKU",), ("Name",))
    columns: ClassVar = {"title": ("Name",), "image": ("Images",), "id": ("ID", "SKU")}
    blanks = ("Uncategorized",)

    def is_variant(self, row: Row, previous: Row | None) -> bool:
        return bool(row[self.table.require("Parent")].strip())
