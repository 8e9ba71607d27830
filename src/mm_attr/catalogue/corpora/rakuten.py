"""A table shaped like the paper's private Rakuten corpus. docs/corpora.md describes it."""

import os
from dataclasses import replace

from datasets import DatasetDict

from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.reader import load_catalogue
from mm_attr.catalogue.splits import paper_split

ATTRIBUTES = ("gender", "category", "type", "sub-type", "cut", "fit", "stretch-factor")
LAYOUT = Layout(attributes=ATTRIBUTES)


def load_rakuten(
    path: str | os.PathLike[str], layout: Layout = LAYOUT, seed: int = 0
) -> DatasetDict:
    """Load and split the table. `layout` may name its input columns and its encoding."""
    products = load_catalogue(path, replace(layout, attributes=ATTRIBUTES, path=None))
    return paper_split(products.remove_columns("group"), seed)
