"""Which attributes to copy from the text, judged by their labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from datasets import Dataset

from mm_attr.attributes.modeling.extractor.measures import measures_named
from mm_attr.attributes.modeling.extractor.words import spaced
from mm_attr.attributes.training.presets import AUTO
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.catalogue.dataset import (
    label_names,
    labelled_rows,
    products_in,
    spread,
    without_attributes,
)
from mm_attr.catalogue.photos.supply import has_photos
from mm_attr.catalogue.sources import Splits
from mm_attr.catalogue.splits import group_numbers
from mm_attr.catalogue.suggestions import looks_like_free_text
from mm_attr.schema.product import Product
from mm_attr.schema.values import fold

SAMPLE_ROWS, READ_ROWS = 3000, 400
# Of an attribute's labels, the share that stand in their product's text
SOMETIMES, MOSTLY, ALWAYS = 0.2, 0.5, 0.95
# And the share that no other product has, which is the chance that the next one is new
OPEN, WIDE_OPEN = 0.1, 0.3


@dataclass
class CopyPlan:
    """The `alone` attributes have no list. The `shared` ones are in the chain too."""

    alone: list[str]
    shared: list[str]

    @classmethod
    def of(cls, source: Splits, recipe: Recipe) -> CopyPlan | None:
        if recipe.preset != AUTO or recipe.builds_network or recipe.inputs == "image":
            return None
        rows, (attributes, path) = source.products, label_names(source.products)
        fixed = {*source.lists, *(name for names in recipe.nest for name in names)}
        if not (names := [name for name in attributes if name not in fixed]):
            return None
        labelled = labelled_rows(rows)
        sample = labelled.select(spread(len(labelled), SAMPLE_ROWS))
        products = list(products_in(sample.select_columns(["text", "labels"])))
        groups = group_numbers(sample).tolist() if products else []
        values = {name: _values(products, groups, name) for name in names}
        fresh = {n: Counter(v.values())[1] / v.total() for n, v in values.items() if v}
        unlabelled = [name for name in names if name not in fresh]
        read = cache(spaced)

        @cache
        def stated(name: str) -> float:
            cells = [(p.text, v) for p in products for v in p.labels[name] if v]
            chosen = [cells[index] for index in spread(len(cells), READ_ROWS)]
            return sum(spaced(value) in read(text) for text, value in chosen) / len(chosen)

        free = [n for n in fresh if looks_like_free_text(values[n]) and stated(n) >= SOMETIMES]
        opened = [n for n in fresh if fresh[n] >= OPEN and stated(n) >= MOSTLY]
        if not (free or opened or (unlabelled and all(_has_cue(n, rows) for n in unlabelled))):
            return None
        # A photo may show what a text leaves out, and only the chain can use it.
        is_text = recipe.inputs == "text" or not has_photos(rows)
        always = [n for n in fresh if is_text and stated(n) >= ALWAYS]
        alone = {*free, *unlabelled, *(n for n in always if fresh[n] >= WIDE_OPEN)}
        if not path and alone.union(always) == set(attributes):
            alone = set(attributes)
        return cls([n for n in names if n in alone], [n for n in opened if n not in alone])

    def chain_source(self, source: Splits) -> Splits | None:
        """Return the catalogue without the attributes that are only copied, if any are left."""
        if not self.alone:
            return source
        if set(source.products.features["labels"]) == set(self.alone):
            return None
        return replace(
            source,
            parts={
                name: without_attributes(part, self.alone) for name, part in source.parts.items()
            },
            whole=source.whole and without_attributes(source.whole, self.alone),
        )


def _values(products: Sequence[Product], groups: Sequence[object], name: str) -> Counter[str]:
    """Count each value once for a product and its variants."""
    pairs = {
        (g, fold(v)) for p, g in zip(products, groups, strict=True) for v in p.labels[name] if v
    }
    return Counter(value for _, value in pairs)


def _has_cue(name: str, rows: Dataset) -> bool:
    """With no labels, it needs a name that says which units to look for, or `Name:` in a text."""
    texts = rows.select(spread(len(rows), READ_ROWS))["text"][:]
    return bool(measures_named(name)) or any(f"{fold(name)}:" in fold(t or "") for t in texts)
