"""Training a search model, with its settings chosen on validation products."""

import logging
import os
from functools import cache
from typing import Any

from mm_attr.catalogue.dataset import spread_sample
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.supply import check_product_photos
from mm_attr.catalogue.sources import Source
from mm_attr.encoders.host import borrowed_state
from mm_attr.errors import InputError
from mm_attr.hub.folders import ModelFolder
from mm_attr.hub.outputs import claimed
from mm_attr.schema.problems import Problems
from mm_attr.search.configuration import SearchRecipe
from mm_attr.search.modeling.method import Method
from mm_attr.search.modeling.model import METHODS, SearchModel
from mm_attr.search.processing import vocabulary
from mm_attr.search.processing.photos import PhotoFeatures
from mm_attr.search.training.pairs import (
    GALLERY,
    MAX_PAIRS,
    make_pairs,
    open_pairs,
    read_photos,
    texts_digest,
)
from mm_attr.search.training.scoring import gallery_of, score_pairs

logger = logging.getLogger(__name__)


def train_search(
    catalogue: Source,
    out: str | os.PathLike[str],
    layout: Layout | None = None,
    recipe: SearchRecipe | None = None,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train a search model into the folder `out`, and return its validation scores."""
    with claimed([folder := ModelFolder(out, "search model", overwrite)]), borrowed_state():
        model = _learn(catalogue, layout or Layout(), recipe or SearchRecipe())
        folder.install(model.save_pretrained)
    logger.info("Validation chose %s. The model is in %s.", model.method.settings, out)
    return model.scores or {}


def _learn(catalogue: Source, layout: Layout, recipe: SearchRecipe) -> SearchModel:
    source, problems = open_pairs(catalogue, layout), Problems()
    products = spread_sample(source.parts["train"], MAX_PAIRS)
    texts = vocabulary.without_boilerplate(products["text"][:])
    products = products.remove_columns("text").add_column("text", texts)
    terms = _terms(texts, recipe.vocabulary)
    model = SearchModel(Method(), PhotoFeatures.fit(check_product_photos(products), recipe), terms)
    if recipe.method == "contrastive":
        model.grams = vocabulary.words_and_pairs(texts)

    training = make_pairs(model, *read_photos(model, products, problems))
    held_out = gallery_of(source.parts["validation"], source.layout, GALLERY)
    validation = make_pairs(model, *read_photos(model, held_out, problems))
    if pretrained := validation.texts.pretrained:
        vectors = cache(lambda: pretrained(slice(None)))
        validation.texts.pretrained = lambda rows: vectors()[rows]
    problems.log_totals()
    logger.info("Learning from %s pairs, with %d terms.", f"{len(training.photos):,}", len(terms))

    def scored(method: Method) -> tuple[Method, dict[str, Any]]:
        model.method = method
        return method, score_pairs(model, validation, lambda _: training.texts)

    candidates = map(scored, METHODS[recipe.method].candidates(training, recipe.seed))
    model.method, model.scores = max(candidates, key=lambda candidate: _merit(candidate[1]))
    model.catalogue = {"layout": source.layout.to_saved(), "digest": texts_digest(source)}
    return model


def _terms(texts: list[str], choice: str | os.PathLike[str]) -> vocabulary.Vocabulary:
    if choice == "pos":
        offered = vocabulary.content_words(texts)
    else:
        offered = vocabulary.read_glossary(
            vocabulary.FASHION_GLOSSARY if choice == "glossary" else choice
        )
    if not offered or not (terms := offered.fitted(texts)):
        raise InputError(
            f"No term of the vocabulary {choice} occurs twice. Try another --vocabulary."
        )
    return terms


def _merit(scores: dict[str, Any]) -> float:
    """Both directions count alike."""
    photos, words = scores["photo_recall"], scores["word_precision"]
    return (photos["1"] + photos["5"] + photos["10"]) / 3 + words["5"]
