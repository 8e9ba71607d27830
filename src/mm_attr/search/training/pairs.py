"""A catalogue's products as pairs of a text and a photo."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import torch
from datasets import Dataset
from tqdm.auto import tqdm

from mm_attr.catalogue.dataset import content_digest
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.sources import Source, Splits, open_source
from mm_attr.catalogue.splits import hold_out
from mm_attr.errors import InputError
from mm_attr.schema.problems import Problems
from mm_attr.schema.values import fold
from mm_attr.search.modeling.method import Pairs
from mm_attr.search.modeling.model import SearchModel

MIN_PAIRS, GALLERY = 20, 1000
MAX_PAIRS = 100_000  # their features are held in memory
CHUNK_PHOTOS = 512


def open_pairs(catalogue: Source, layout: Layout, remembered: Layout | None = None) -> Splits:
    """Return the products that have a text and a photo."""
    source = open_source(catalogue, layout, remembered, needs_targets=False)
    if source.whole is None:
        parts = {name: _paired(part) for name, part in source.parts.items()}
        return Splits(parts, replace(source.layout, attributes=(), path=None))
    return Splits(hold_out(whole := _paired(source.whole), GALLERY), source.layout, whole)


def texts_digest(source: Splits) -> str | None:
    return source.whole and content_digest(source.whole.select_columns("text"))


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
