"""Recognising the exports of shop systems, in which a product can span several rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mm_attr.data.tables.base import Table

SIGNATURE_COLUMNS = ("Handle", "URL handle", "Parent", "SKU", "Name")

Row = Sequence[str]


@dataclass(frozen=True)
class Shop:
    """The usual names of the input columns, and which rows are only variants of a product.

    `is_variant` takes a row and the row before it.
    """

    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    blanks: tuple[str, ...] = ()
    is_variant: Callable[[Row, Row | None], bool] = lambda row, previous: False


def recognise_shop(table: Table) -> Shop:
    handle = next((name for name in ("Handle", "URL handle") if table.find(name) is not None), None)
    if handle and table.find("Title") is not None:
        return _shopify(handle, table.require(handle), table.require("Title"))
    if all(table.find(name) is not None for name in ("Parent", "SKU", "Name")):
        parent = table.require("Parent")
        return Shop(
            {"title": ("Name",), "image": ("Images",), "id": ("ID", "SKU")},
            ("Uncategorized",),
            lambda row, _: bool(row[parent].strip()),
        )
    return Shop()


def _shopify(handle_name: str, handle: int, title: int) -> Shop:
    def is_variant(row: Row, previous: Row | None) -> bool:
        same_handle = previous is not None and row[handle] == previous[handle]
        return bool(row[handle].strip()) and (same_handle or not row[title].strip())

    columns = {
        "id": (handle_name,),
        "description": ("Body (HTML)",),
        "image": ("Image Src", "Product image URL"),
    }
    return Shop(columns, ("Uncategorized",), is_variant)
