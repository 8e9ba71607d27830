"""All that `--taxonomy` can tell. As it stands, it describes a file of categories."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from mm_attr.catalogue.taxonomies.tree import Taxonomy
from mm_attr.errors import InputError

SHOPIFY, GOOGLE = "shopify", "google"


class StandardAttribute(NamedTuple):
    """`values` has each value's English name by its id, and `categories` has short ids."""

    name: str
    values: Mapping[str, str]
    categories: Collection[str]


class TaxonomySource:
    """A `maker` is `SHOPIFY` or `GOOGLE`, for a column that takes only that maker's categories."""

    def __init__(self, own: Taxonomy) -> None:
        self.own = own

    @property
    def maker(self) -> str | None:
        id_ = self.own.id_of(self.own.nodes()[0]) or ""
        return SHOPIFY if id_.startswith("gid:") else GOOGLE if id_ else None

    def tree(self, maker: str | None) -> Taxonomy:
        if maker == GOOGLE and self.maker == SHOPIFY:
            raise InputError(
                "That column takes Google's categories, and --taxonomy has only Shopify's. "
                "Give Google's file, or --taxonomy google."
            )
        return self.own

    @property
    def attributes(self) -> Mapping[str, StandardAttribute]:
        """The attributes that categories have, by the keys of their metafields."""
        return {}

    def translated_paths(self, roots: Collection[str] = ()) -> Mapping[str, str]:
        """Return each category's path by its short id, in the shop's language if not English.

        A translation that has one of the top categories in `roots` is taken first.
        """
        return {}

    def translated_values(self, labels: Mapping[str, str]) -> Mapping[str, str]:
        """Return each value's name by its id, in the language of a store's handles.

        `labels` are what the export calls its standard metafields, by their keys.
        """
        return {}

    def equivalent(self, cell: str, maker: str) -> list[str] | None:
        """Return `maker`'s category for a cell that holds the other maker's."""
        return None
