"""Scoring a search model in both directions, beside the paper's two baselines."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from mm_attr.data.layout import Layout
from mm_attr.data.photo_supply import check_product_photos
from mm_attr.data.products import spread_sample
from mm_attr.data.sources import Source
from mm_attr.data.splits import shuffled
from mm_attr.errors import InputError
from mm_attr.jobs.search.pairs import GALLERY, PairSource, make_pairs, read_photos
from mm_attr.metrics.retrieval import score_photos, score_words
from mm_attr.problems import Problems
from mm_attr.search.index import KNOWN_TEXTS
from mm_attr.search.method import Pairs, Texts, ZeroShot
from mm_attr.search.model import SearchModel

DESCRIBED_BLOCKS = 4

SearchSource = str | os.PathLike[str] | SearchModel


def load_search_model(model: SearchSource) -> tuple[SearchModel, Layout]:
    """Return the model, and the columns that it was trained on."""
    model = model if isinstance(model, SearchModel) else SearchModel.from_pretrained(model)
    return model, Layout(**model.catalogue.get("layout", {}))


def evaluate_search(
    catalogue: Source, model: SearchSource, layout: Layout | None = None, *, gallery: int = GALLERY
) -> dict[str, Any]:
    """Search among `gallery` products by each one's text, and describe each one's photo.

    They are a corpus's test products, the validation products of the catalogue that the model
    was trained on, or any products of another catalogue.
    """
    if gallery < 2:
        raise InputError(f"--gallery is at least 2, not {gallery}.")
    model, remembered = load_search_model(model)
    source, problems = PairSource.load(catalogue, layout or Layout(), remembered), Problems()
    is_foreign = source.whole and source.digest != model.catalogue.get("digest")
    split = "all" if is_foreign else "test" if "test" in source.parts else "validation"
    grouping = replace(source.layout, group_by=source.layout.group_by or remembered.group_by)
    products = gallery_of(source.whole if is_foreign else source.parts[split], grouping, gallery)
    check_product_photos(products)
    texts, photos = read_photos(model, products, problems)
    problems.log_totals()

    @cache
    def training_texts() -> tuple[list[str], Texts]:
        distinct = sorted(set(spread_sample(source.parts["train"], KNOWN_TEXTS)["text"][:]))
        return distinct, model.read_texts(distinct)

    def known_texts(described: np.ndarray) -> Texts:
        strings, read = training_texts()
        # In a foreign catalogue a photo's own text is among them, and would give its terms away.
        own = {texts[row] for row in described} if is_foreign else set()
        kept = [row for row, text in enumerate(strings) if text not in own]
        return Texts(read.terms[kept], read.grams[kept])

    return {"split": split} | score_pairs(model, make_pairs(model, texts, photos), known_texts)


def gallery_of(products: Dataset, layout: Layout, size: int) -> Dataset:
    """Pick products at random, and with `group_by` one of each group."""
    if layout.group_by and "group" in products.column_names:
        products = products.select(np.sort(np.unique(products["group"][:], return_index=True)[1]))
    return products.select(np.sort(shuffled(range(len(products)))[:size]))


@torch.no_grad()
def score_pairs(
    model: SearchModel, pairs: Pairs, known_texts: Callable[[np.ndarray], Texts]
) -> dict[str, Any]:
    similarities = (
        model.method.embed_texts(pairs.texts) @ model.method.embed_photos(pairs.photos.float()).T
    )
    relevant = (pairs.text_ids[:, None] == pairs.text_ids).numpy()
    present = pairs.texts.terms.toarray() > 0
    blocks = np.array_split(np.arange(len(present)), min(DESCRIBED_BLOCKS, len(present)))
    term_scores = np.concatenate(
        [model.term_scores(pairs.photos[b].float(), partial(known_texts, b)) for b in blocks]
    )
    baselines = {"random": score_photos(None, relevant) | score_words(None, present)}
    if not isinstance(model.method, ZeroShot):  # training orders the vocabulary
        by_frequency = np.broadcast_to(-np.arange(present.shape[1]), present.shape)
        baselines["frequency"] = score_words(by_frequency, present)
    return {
        "products": len(relevant),
        **score_photos(similarities.numpy(), relevant),
        **score_words(term_scores, present),
        "baselines": baselines,
    }
