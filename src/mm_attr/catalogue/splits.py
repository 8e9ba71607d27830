"""Choosing the rows to hold out. Hashing, not a random generator, keeps splits the same forever."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from datasets import Dataset, DatasetDict

from mm_attr.catalogue.dataset import column_batches, labelled_rows
from mm_attr.errors import InputError

MAX_HELD_OUT_ROWS = 5000
MIN_LABELLED_ROWS = 20
# A text or photo shared this widely is boilerplate or a placeholder, and not one product.
BOILERPLATE_SHARE, BOILERPLATE_ROWS = 0.05, 50
TOO_FEW_PRODUCTS = (
    "Nearly all rows belong to a few products, so none can be held out. "
    "Name a column that tells products apart with --group-by."
)


def _rank(key: object, seed: int) -> bytes:
    return hashlib.sha256(f"{seed}:{key}".encode()).digest()


def shuffled(keys: Iterable[object], seed: int = 0) -> np.ndarray:
    """Return the positions of `keys` in an order that looks random, and never changes."""
    return np.argsort(np.array([_rank(key, seed) for key in keys]), kind="stable")


def paper_split(products: Dataset, seed: int = 0) -> DatasetDict:
    """Hold out 5,000 rows each for validation and test, or an eighth each of a small corpus."""
    _check_size(len(products))
    order = shuffled(chain.from_iterable(column_batches(products, "id")), seed)
    size = min(MAX_HELD_OUT_ROWS, len(products) // 8)
    parts = {"train": order[2 * size :], "validation": order[:size], "test": order[size : 2 * size]}
    return DatasetDict({name: products.select(np.sort(rows)) for name, rows in parts.items()})


def group_rows(families: Sequence[str], likenesses: Sequence[Sequence[str | None]]) -> list[int]:
    """Number each row by the first of those tied to it by a family, or by a text or photo."""
    leader = list(range(len(families)))

    def find(row: int) -> int:
        while leader[row] != row:
            leader[row] = leader[leader[row]]
            row = leader[row]
        return row

    limit = max(BOILERPLATE_ROWS, BOILERPLATE_SHARE * len(families))
    for column in (families, *zip(*likenesses, strict=True)):
        counts = Counter(column)
        first_row: dict[str, int] = {}
        for row, value in enumerate(column):
            if value and (column is families or counts[value] <= limit):
                low, high = sorted((find(row), find(first_row.setdefault(value, row))))
                leader[high] = low
    return [find(row) for row in range(len(families))]


def validation_split(products: Dataset, seed: int = 0) -> DatasetDict:
    """Hold out a tenth of the labelled rows, at most 5,000."""
    products = labelled_rows(products)
    _check_size(len(products))
    return hold_out(products, MAX_HELD_OUT_ROWS, seed)


def hold_out(products: Dataset, most: int, seed: int = 0) -> DatasetDict:
    """Split off a tenth of the rows, up to `most`, keeping each `group` together."""
    groups = group_numbers(products)
    sizes = Counter(groups.tolist())
    wanted = min(most, sizes.total() // 10)
    chosen, rows = [], 0
    for group in sorted(sizes, key=lambda group: _rank(group, seed)):
        if rows < wanted and rows + sizes[group] <= 4 * wanted:
            chosen.append(group)
            rows += sizes[group]
    if not chosen:
        raise InputError(TOO_FEW_PRODUCTS)
    held_out = np.isin(groups, chosen)
    return DatasetDict(
        train=products.select(np.flatnonzero(~held_out)),
        validation=products.select(np.flatnonzero(held_out)),
    )


def folds(products: Dataset, count: int, seed: int = 0) -> Iterator[tuple[Dataset, Dataset]]:
    """Yield `count` pairs of training and held-out rows, keeping each `group` together."""
    groups = group_numbers(products).tolist()
    sizes, totals, fold_of = Counter(groups), [0] * count, {}
    for group in sorted(sizes, key=lambda group: (-sizes[group], _rank(group, seed))):
        fold_of[group] = totals.index(min(totals))
        totals[fold_of[group]] += sizes[group]
    if not all(totals):
        raise InputError(TOO_FEW_PRODUCTS)
    assigned = np.array([fold_of[group] for group in groups])
    for fold in range(count):
        rows = (np.flatnonzero(chosen) for chosen in (assigned != fold, assigned == fold))
        training, held_out = map(products.select, rows)
        yield training, held_out


def group_numbers(products: Dataset) -> np.ndarray:
    if "group" in products.column_names:
        return np.array(products["group"][:])
    if "id" in products.column_names:  # a corpus can have several rows for one product
        return np.array(products["id"][:])
    return np.arange(len(products))


def _check_size(rows: int) -> None:
    if rows < MIN_LABELLED_ROWS:
        raise InputError(
            f"Only {rows} rows are labelled. Label at least {MIN_LABELLED_ROWS}, "
            "or use --preset few-shot."
        )
