"""Fixed trees of categories, and what their makers publish beside them."""

import os
from collections.abc import Callable
from pathlib import Path

from mm_attr.catalogue.files import read_chunks
from mm_attr.catalogue.languages import ENGLISH
from mm_attr.catalogue.taxonomies import releases
from mm_attr.catalogue.taxonomies.shopify import ShopifyTaxonomy
from mm_attr.catalogue.taxonomies.source import GOOGLE, SHOPIFY, TaxonomySource
from mm_attr.catalogue.taxonomies.tree import taxonomy_in


def open_taxonomy(
    source: str | os.PathLike[str], language: Callable[[], str] = lambda: ENGLISH
) -> TaxonomySource:
    """Open a file, a folder, a zip, `shopify` or `google`. `language` returns the shop's."""
    path = Path(source)
    # A shop may well keep its exports in a folder called shopify.
    is_name = str(path) in (SHOPIFY, GOOGLE) and not (
        path.is_file() or (path / releases.CATEGORIES).is_file()
    )
    if is_name and str(path) == SHOPIFY:
        return ShopifyTaxonomy(releases.Release(), language)
    if is_name:
        path = releases.downloaded(releases.GOOGLE, releases.GOOGLE_START)
    elif path.is_dir():
        return ShopifyTaxonomy(releases.Folder(path), language)
    elif path.suffix.lower() == ".zip":
        return ShopifyTaxonomy(releases.Zip(path), language)
    return TaxonomySource(taxonomy_in("".join(read_chunks(path, "utf-8")), source))
