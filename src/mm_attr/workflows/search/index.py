"""Indexing a catalogue."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from datasets import concatenate_datasets
from tqdm.auto import tqdm

from mm_attr.catalogue.dataset import products_in
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.locations import may_be_shown
from mm_attr.catalogue.photos.supply import check_photos
from mm_attr.catalogue.reader import Catalogue, TableSource
from mm_attr.catalogue.sources import open_source
from mm_attr.errors import InputError
from mm_attr.schema.problems import Problems
from mm_attr.schema.product import Product
from mm_attr.search.index.index import DATABASE, SearchIndex
from mm_attr.workflows.search.evaluate import SearchSource, load_search_model


@dataclass
class IndexSummary:
    index: SearchIndex
    indexed: int
    problems: Problems

    def __str__(self) -> str:
        return (
            f"Indexed {self.indexed:,} products, and {self.index.folder} now holds "
            f"{len(self.index):,}. Problems: {self.problems}."
        )


def index_catalogue(
    catalogue: TableSource,
    model: SearchSource,
    out: str | os.PathLike[str],
    layout: Layout | None = None,
    *,
    prune: bool = False,
) -> IndexSummary:
    """Put a catalogue's products into the index `out`, in place of any with the same ids.

    With `prune`, products that the catalogue does not have are removed.
    """
    (model, remembered), layout = load_search_model(model), layout or Layout()
    existing = SearchIndex(out, model) if Path(out, DATABASE).exists() else None
    if layout.corpus:
        corpus = concatenate_datasets(list(open_source(catalogue, layout).parts.values()))

        def products() -> Iterator[Product]:
            return (
                replace(p, cells={name: values[0] for name, values in p.labels.items() if values})
                for p in products_in(corpus)
            )
    else:
        source = Catalogue(catalogue, layout, remembered, needs_targets=False)
        if source.id_column is None and existing and not prune:
            raise InputError(
                f"{source.table.path} has no ids, so its products cannot be matched to those in "
                f"{out}. Name them with --id, or replace the index's products with --prune."
            )

        def products() -> Iterator[Product]:
            rows = source.numbered_rows()
            return (source.product(row, number, with_cells=True) for number, row in rows if number)

        folders = source.photo_folders

    has_photo, problems = Counter(bool(product.photo) for product in products()), Problems()
    if not check_photos((product.photo for product in products()), has_photo[True]):
        raise InputError("No product has a usable photo. Check --image and --image-root.")
    index = SearchIndex.create(out, model) if existing is None else existing
    marked = (
        replace(p, hides_photo=not (layout.corpus or may_be_shown(p.photo, folders)))
        for p in products()
    )
    progress = tqdm(marked, "Indexing", has_photo.total(), unit=" products")
    return IndexSummary(index, index.add(progress, prune=prune, problems=problems), problems)
