"""A catalogue's products as pairs of a text and a photo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import torch
from datasets import Dataset
from tqdm.auto import tqdm

from mm_attr.catalogue.dataset import content_digest, holds_products
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.reader import Catalogue
from mm_attr.catalogue.sources import Source, load_splits
from mm_attr.catalogue.splits import hold_out
from mm_attr.errors import InputError
from mm_attr.schema.problems import Problems
from mm_attr.schema.values import fold
from mm_attr.search.modeling.method import Pairs
from mm_attr.search.modeling.model import SearchModel

MIN_PAIRS, GALLERY = 20, 1000
MAX_PAIRS = 100_000  # their features are held in memory
CHUNK_PHOTOS = 512


@dataclass
class PairSource:
    """Products that have a text and a photo. `whole` is None where the splits were given."""

    parts: Mapping[str, Dataset]
    layout: Layout
    whole: Dataset | None = None

    @classmethod
    def load(cls, source: Source, layout: Layout, remembered: Layout | None = None) -> "PairSource":
        if layout.corpus or isinstance(source, Mapping):
            splits = load_splits(source, layout)
            parts = {name: _paired(part) for name, part in splits.parts.items()}
            return cls(parts, replace(splits.layout, attributes=(), path=None))
        if not isinstance(source, Dataset) or not holds_products(source):
            catalogue = Catalogue(source, layout, remembered, needs_targets=False)
            source, layout = catalogue.to_dataset(), catalogue.found_layout()
        whole = _paired(source)
        return cls(hold_out(whole, GALLERY), layout, whole)

    @property
    def digest(self) -> str | None:
        return self.whole and content_digest(self.whole.select_columns("text"))


def _paired(products: Dataset) -> Dataset:
    inputs = products.select_columns(["text", "image"])
    paired = products.select([n for n, row in enumerate(inputs) if row["text"] and row["image"]])
    if len(paired) < MIN_PAIRS:
        raise InputError(
            f"Only {len(paired)} products have both a text and a photo, and search needs "
            f"{MIN_PAIRS}. Check --title, --description and --image."
        )
    return paired


def read_photos(
    model: SearchModel, products: Dataset, problems: Problems
) -> tuple[list[str], torch.Tensor]:
    """Return the texts, and the half-precision photo features, of products with a usable photo."""
    texts: list[str] = []
    blocks = []
    with tqdm(total=len(products), desc="Photo features") as progress:
        for batch in products.select_columns(["text", "image"]).iter(CHUNK_PHOTOS):
            features, errors = model.photos.cached(batch["image"])
            problems.without_errors(errors)
            texts += compress(batch["text"], (error is None for error in errors))
            blocks += [features.half()] if len(features) else []
            progress.update(len(errors))
    if not texts:
        raise InputError("None of these products' photos is usable. Check --image-root.")
    return texts, torch.cat(blocks)


def make_pairs(model: SearchModel, texts: Sequence[str], photos: torch.Tensor) -> Pairs:
    numbers: dict[str, int] = {}
    text_ids = torch.tensor([numbers.setdefault(fold(text), len(numbers)) for text in texts])
    return Pairs(model.read_texts(texts), photos, text_ids, model.photos.emphasis(photos.shape[1]))
