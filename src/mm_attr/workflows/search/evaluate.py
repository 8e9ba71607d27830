"""Scoring a search model in both directions, beside the paper's two baselines."""

import os
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from mm_attr.catalogue.dataset import spread_sample
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.supply import check_product_photos
from mm_attr.catalogue.sources import Source
from mm_attr.errors import InputError
from mm_attr.schema.problems import Problems
from mm_attr.search.modeling.method import Texts
from mm_attr.search.modeling.model import SearchModel
from mm_attr.search.training.pairs import (
    GALLERY,
    MAX_PAIRS,
    make_pairs,
    open_pairs,
    read_photos,
    texts_digest,
)
from mm_attr.search.training.scoring import gallery_of, score_pairs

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
    source, problems = open_pairs(catalogue, layout or Layout(), remembered), Problems()
    is_foreign = source.whole and texts_digest(source) != model.catalogue.get("digest")
    split = "all" if is_foreign else "test" if "test" in source.parts else "validation"
    grouping = replace(source.layout, group_by=source.layout.group_by or remembered.group_by)
    products = gallery_of(source.whole if is_foreign else source.parts[split], grouping, gallery)
    check_product_photos(products)
    texts, photos = read_photos(model, products, problems)
    problems.log_totals()

    @cache
    def training_texts() -> tuple[list[str], Texts]:
        distinct = sorted(set(spread_sample(source.parts["train"], MAX_PAIRS)["text"][:]))
        return distinct, model.read_texts(distinct)

    def known_texts(described: np.ndarray) -> Texts:
        strings, read = training_texts()
        # In a foreign catalogue a photo's own text is among them, and would give its terms away.
        own = {texts[row] for row in described} if is_foreign else set()
        kept = [row for row, text in enumerate(strings) if text not in own]
        return Texts(read.terms[kept], read.grams[kept])

    return {"split": split} | score_pairs(model, make_pairs(model, texts, photos), known_texts)
