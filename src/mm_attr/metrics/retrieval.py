"""Precision and recall at K, for words given a photo and for photos given a text."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mm_attr.metrics.tables import markdown_table, percent

KS = (1, 2, 3, 5, 10, 15, 20, 30, 50)
SHOWN_KS = ("1", "5", "10")

Curves = dict[str, dict[str, float]]


def _found(scores: np.ndarray | None, relevant: np.ndarray) -> dict[int, np.ndarray]:
    """Count each query's relevant items in its top K. With no scores, expect a random order."""
    items = relevant.shape[1]
    if scores is None:
        return {k: relevant.sum(axis=1) * min(k, items) / items for k in KS}
    order = np.argsort(-scores, axis=1, kind="stable")[:, : max(KS)]
    ranked = np.take_along_axis(relevant, order, axis=1)
    return {k: ranked[:, :k].sum(axis=1) for k in KS}


def score_words(scores: np.ndarray | None, present: np.ndarray) -> Curves:
    """Average over `[photos, terms]`, leaving out the photos whose text has no term."""
    counted = present.any(axis=1)
    found = _found(None if scores is None else scores[counted], present[counted])
    photos, terms = max(1, counted.sum()), present[counted].sum(axis=1)
    return {
        "word_precision": {str(k): float(found[k].sum() / k / photos) for k in KS},
        "word_recall": {str(k): float((found[k] / terms).sum() / photos) for k in KS},
    }


def score_photos(scores: np.ndarray | None, relevant: np.ndarray) -> Curves:
    """Average over `[texts, photos]`. Recall is the share of texts with any hit in their top K."""
    found = _found(scores, relevant)
    if scores is None:
        left = np.maximum(1, relevant.shape[1] - np.arange(max(KS)))
        misses = np.cumprod((1 - relevant.sum(axis=1)[:, None] / left).clip(min=0), axis=1)
        recall = {k: 1 - misses[:, k - 1] for k in KS}
    else:
        recall = {k: found[k] > 0 for k in KS}
    return {
        "photo_precision": {str(k): float(found[k].mean() / k) for k in KS},
        "photo_recall": {str(k): float(recall[k].mean()) for k in KS},
    }


def describe_retrieval(scores: Mapping[str, Any]) -> str:
    table = retrieval_table({"model": scores, **scores["baselines"]})
    return f"Among {scores['products']:,} products:\n\n{table}"


def retrieval_table(systems: Mapping[str, Mapping[str, Any]]) -> str:
    columns = [
        *((f"Photos, recall@{k}", "photo_recall", k) for k in SHOWN_KS),
        ("Words, precision@5", "word_precision", "5"),
        ("Words, recall@5", "word_recall", "5"),
    ]
    rows = [
        [name, *(percent(found.get(key, {}).get(k)) for _, key, k in columns)]
        for name, found in systems.items()
    ]
    return markdown_table(["%", *(title for title, *_ in columns)], rows)
