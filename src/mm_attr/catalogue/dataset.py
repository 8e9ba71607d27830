"""The form that every loader returns: a `datasets.Dataset` of products.

Its columns are `id`, `text`, `image` and `labels`. `labels` maps each attribute to its value, or
to None for a blank, or to a list of values of which any is right. A path attribute maps to a list
of paths, each a list of levels. `more_images` may list further photos.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from datasets import Dataset, Features, List, Value, concatenate_datasets

from mm_attr.schema.product import Product, only_photo
from mm_attr.schema.values import accepted_values, split_path

BATCH_ROWS = 10_000
MORE_PHOTOS = "more_images"

LabelCounts = list[tuple[dict[str, Any], int]]


def product_features(
    attributes: Sequence[str] = (), path: str | None = None, lists: bool = False
) -> Features:
    text = Value("string")
    labels = {path: List(List(text))} if path else {}
    labels |= dict.fromkeys(attributes, List(text) if lists else text)
    return Features({"id": text, "text": text, "image": text, "labels": labels})


def products_in(rows: Iterable[Mapping[str, Any]]) -> Iterator[Product]:
    for row in rows:
        labels = {name: accepted_values(cell) for name, cell in (row.get("labels") or {}).items()}
        photos = (*only_photo(row.get("image")), *(row.get(MORE_PHOTOS) or ()))
        yield Product(row.get("id", ""), row.get("text") or "", photos, labels)


def dataset_row(product: Product, path: str | None, lists: bool) -> dict[str, Any]:
    """The reverse of `products_in`, for the features that the same options give."""
    labels: dict[str, Any] = {
        name: values if lists else next(iter(values), None)
        for name, values in product.labels.items()
    }
    if path:
        labels[path] = list(map(split_path, product.labels[path]))
    return {"id": product.id, "text": product.text, "image": product.photo, "labels": labels}


def holds_products(dataset: Dataset) -> bool:
    """Tell a loader's result from a dataset of a catalogue's plain columns."""
    has_inputs = {"text", "image"} <= set(dataset.column_names)
    return has_inputs and isinstance(dataset.features.get("labels"), dict)


def label_names(products: Dataset) -> tuple[list[str], str | None]:
    """Return the fixed attributes, and the path attribute if there is one."""
    labels = products.features["labels"]
    nested = (n for n, f in labels.items() if isinstance(getattr(f, "feature", None), List))
    path = next(nested, None)
    return [name for name in labels if name != path], path


def has_labels(products: Dataset) -> list[bool]:
    labels = chain.from_iterable(column_batches(products, "labels"))
    return [any(map(accepted_values, cells.values())) for cells in labels]


def split_by_labels(products: Dataset) -> tuple[Dataset, Dataset]:
    """Return the rows that have a label, and those whose every attribute is blank."""
    is_labelled = np.array(has_labels(products), dtype=bool)
    return products.select(np.flatnonzero(is_labelled)), products.select(
        np.flatnonzero(~is_labelled)
    )


def labelled_rows(products: Dataset) -> Dataset:
    return split_by_labels(products)[0]


def column_batches(products: Dataset, column: str, rows: int = BATCH_ROWS) -> Iterator[list[Any]]:
    for batch in products.select_columns(column).iter(rows):
        yield batch[column]


def count_labels(products: Dataset) -> LabelCounts:
    """Return each distinct `labels` mapping with its number of rows, in one streamed pass."""
    counts: Counter[tuple[tuple[str, Any], ...]] = Counter()
    for batch in column_batches(products, "labels"):
        counts.update(
            tuple((name, tuple(accepted_values(v))) for name, v in labels.items())
            for labels in batch
        )
    return [(dict(labels), rows) for labels, rows in counts.items()]


def spread(rows: int, most: int) -> list[int]:
    """Return every row's number, or `most` that are evenly spaced."""
    return [index * rows // min(rows, most) for index in range(min(rows, most))]


def spread_sample(products: Dataset, size: int) -> Dataset:
    """Return at most `size` evenly spaced rows."""
    return products.select(range(0, len(products), max(1, -(-len(products) // size))))


def content_digest(products: Dataset) -> str:
    """Return a digest that changes whenever a cell, or the order of the rows, does."""
    digest = hashlib.sha256()
    for batch in products.iter(BATCH_ROWS):
        digest.update(repr(sorted(batch.items())).encode())
    return digest.hexdigest()[:32]


def labelled_digest(products: Dataset) -> str:
    """Recognise a catalogue by its labelled rows, wherever it and its photos have moved."""
    columns = sorted({"text", "labels", "group"}.intersection(products.column_names))
    return content_digest(labelled_rows(products).select_columns(columns))


def relabelled(rows: Dataset, cells: Mapping[tuple[int, str], Sequence[str]]) -> Dataset:
    """Give some cells other labels, by row and attribute. An empty list makes one blank."""
    if not cells:
        return rows
    path, labels = label_names(rows)[1], rows["labels"][:]
    for (row, name), values in cells.items():
        if name == path:
            labels[row][name] = [split_path(value) for value in values if value]
        else:
            is_list = isinstance(rows.features["labels"][name], List)
            labels[row][name] = list(values) if is_list else next(iter(values), None)
    return with_labels(rows, labels, rows.features["labels"])


def with_labels(rows: Dataset, labels: list[dict[str, Any]], kinds: Mapping[str, Any]) -> Dataset:
    column = Dataset.from_dict({"labels": labels}, Features({"labels": kinds}))
    return concatenate_datasets([rows.remove_columns("labels"), column], axis=1)


def without_attributes(rows: Dataset, names: Collection[str]) -> Dataset:
    if not names:
        return rows
    kinds = {name: kind for name, kind in rows.features["labels"].items() if name not in names}
    return with_labels(rows, [{n: row[n] for n in kinds} for row in rows["labels"]], kinds)
