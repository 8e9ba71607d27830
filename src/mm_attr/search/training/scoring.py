"""Scoring a search model on a gallery of pairs, beside the paper's two baselines."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.splits import shuffled
from mm_attr.metrics.retrieval import score_photos, score_words
from mm_attr.search.modeling.method import Pairs, Texts, ZeroShot
from mm_attr.search.modeling.model import SearchModel

DESCRIBED_BLOCKS = 4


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
