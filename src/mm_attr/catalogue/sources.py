"""Loading and splitting whatever a user names: a CSV catalogue, a corpus or a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from datasets import Dataset, DatasetDict

from mm_attr.catalogue.corpora import amazon, kaggle, rakuten
from mm_attr.catalogue.dataset import holds_products
from mm_attr.catalogue.formats import TableSource
from mm_attr.catalogue.formats.frames import is_frame
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.reader import Catalogue
from mm_attr.catalogue.value_lists import ValueLists, read_value_lists
from mm_attr.errors import InputError

type Source = TableSource | DatasetDict


@dataclass
class Splits:
    """A source's rows, and the layout that a model trained on them should remember.

    `whole` is the catalogue before its validation rows were held out. It is None where the splits
    are a corpus's or the caller's own. `lists` has the values that the layout lists, if they were
    asked for.
    """

    parts: Mapping[str, Dataset]
    layout: Layout
    whole: Dataset | None = None
    lists: ValueLists = field(default_factory=dict)
    corpus: str | None = None

    @property
    def products(self) -> Dataset:
        """The rows that a model may learn from."""
        return self.parts["train"] if self.whole is None else self.whole


def open_source(
    source: Source,
    layout: Layout,
    remembered: Layout | None = None,
    needs_targets: bool = True,
    *,
    with_lists: bool = False,
) -> Splits:
    """Return a corpus's parts, or a catalogue whole with no parts yet."""
    if splits := _open_products(source, layout, remembered):
        lists = read_value_lists(layout) if with_lists else {}
        return replace(splits, lists=lists, corpus=layout.corpus)
    table: Any = source
    catalogue = Catalogue(
        table, layout, remembered, needs_targets=needs_targets, with_lists=with_lists
    )
    return Splits({}, catalogue.found_layout(), catalogue.to_dataset(), catalogue.lists)


def _open_products(source: Source, layout: Layout, remembered: Layout | None) -> Splits | None:
    """Open whatever is not a table of plain columns."""
    if layout.corpus and layout.targets:
        raise InputError("A corpus has its own attributes. Leave out --attributes and --path.")
    if isinstance(source, Mapping):
        return Splits(source, layout)
    if layout.corpus and is_frame(source):
        raise InputError("A corpus is read from its own files, and not from a DataFrame.")
    files: Any = source
    if layout.corpus == "kaggle":
        return Splits(kaggle.load_kaggle(files), kaggle.LAYOUT)
    if layout.corpus == "amazon":
        depth = layout.max_depth or (remembered.max_depth if remembered else None)
        parts = amazon.load_amazon(files, layout.amazon_category, max_depth=depth)
        return Splits(parts, replace(amazon.LAYOUT, max_depth=depth))
    if layout.corpus == "rakuten":
        return Splits(rakuten.load_rakuten(files, layout), layout)
    if layout.corpus:
        raise InputError(f"--corpus is kaggle, amazon or rakuten, not {layout.corpus!r}.")
    if isinstance(source, Dataset) and holds_products(source):
        return Splits({}, layout, source)
    return None
