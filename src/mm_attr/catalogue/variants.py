"""Finding the rows that are one product in several sizes, packs or shades, from their titles."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from datasets import Dataset

from mm_attr.catalogue.splits import group_numbers, group_rows
from mm_attr.schema.product import TEXT_SEPARATOR
from mm_attr.schema.values import fold

MIN_TITLES, MIN_SHARE = 3, 0.8
MIN_STEM_WORDS, MAX_WORDS, MAX_VARIANTS = 2, 40, 20


def title_stems(titles: Sequence[str]) -> list[str]:
    """Drop the words that mark a variant: nearly every title with one has a twin with another."""
    split = {title: tuple(re.findall(r"\w+", fold(title))[:MAX_WORDS]) for title in set(titles)}
    distinct = set(split.values())
    gaps = (hash(words[:i] + words[i + 1 :]) for words in distinct for i in range(len(words) + 1))
    _, places, counts = np.unique(
        np.fromiter(gaps, np.int64), return_inverse=True, return_counts=True
    )
    has_twin, twins = iter((counts[places] > 1).tolist()), defaultdict(list)
    for words in distinct:
        for word in (*words, ""):  # a title with nothing left out is the twin of a longer one
            twins[word].append(next(has_twin))
    marks = {
        w for w, each in twins.items() if len(each) >= MIN_TITLES and np.mean(each) >= MIN_SHARE
    }
    stems = {title: [w for w in words if w not in marks] for title, words in split.items()}
    return [" ".join(stems[title]) * (len(stems[title]) >= MIN_STEM_WORDS) for title in titles]


def with_variant_groups(products: Dataset) -> Dataset:
    """Widen each `group`, so that a product's variants stay on one side of every split."""
    stems = title_stems([(text or "").partition(TEXT_SEPARATOR)[0] for text in products["text"][:]])
    sizes = Counter(stems)
    ties = [[stem if sizes[stem] <= MAX_VARIANTS else None] for stem in stems]
    groups = group_rows(list(map(str, group_numbers(products))), ties)
    others = [name for name in products.column_names if name != "group"]
    return products.select_columns(others).add_column("group", groups)
