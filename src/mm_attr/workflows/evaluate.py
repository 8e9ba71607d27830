"""Scoring a model against a catalogue's labelled cells."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

from datasets import Dataset

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.predicting.run import ModelSource, PredictionRun, check_precision
from mm_attr.attributes.trust.calibration import DEFAULT_PRECISION
from mm_attr.attributes.trust.policy import Policy, tally
from mm_attr.catalogue.dataset import count_labels, labelled_digest, labelled_rows
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.supply import check_product_photos
from mm_attr.catalogue.sources import Source, open_source
from mm_attr.catalogue.splits import validation_split
from mm_attr.errors import InputError
from mm_attr.metrics.chains import Reference, choice_is_right, reference_chains, score_chains
from mm_attr.metrics.trust import calibration_error, score_filling
from mm_attr.review.history import find_reviews
from mm_attr.workflows.lessons import as_lessons

logger = logging.getLogger(__name__)

EVERY_ROW = "all"


def evaluate(
    catalogue: Source,
    model: ModelSource,
    layout: Layout | None = None,
    *,
    split: str | None = None,
    inputs: str = "both",
    precision: float = DEFAULT_PRECISION,
) -> dict[str, Any]:
    """Return the model's scores on a split of `catalogue`.

    The default split is a corpus's test rows, the validation rows of the catalogue that the
    model was trained on, and all labelled rows of any other catalogue.
    """
    check_precision(precision)
    run = PredictionRun.start(model, inputs)
    splits = _load(catalogue, layout or Layout(), run, split)
    split = split or next((name for name in ("test", "validation") if name in splits), EVERY_ROW)
    if split not in splits:
        raise InputError(f"This catalogue has no {split!r} split. It has: {', '.join(splits)}.")
    products = labelled_rows(splits[split])
    if not products:
        names = ", ".join(run.predictor.schema.names)
        raise InputError(f"No row has a value for {names}, so there is nothing to score.")
    logger.info("Scoring %s labelled rows (%s).", f"{len(products):,}", split)
    if run.uses_photos:
        check_product_photos(products)

    schema = run.predictor.schema
    predictions = list(run.predict_hidden(products))
    run.problems.log_totals()
    training_chains = None
    if "train" in splits:
        distinct = count_labels(splits["train"])
        training_chains = {c for row, _ in distinct for c in reference_chains(row, schema)}
    references = products["labels"][:]
    scores = score_chains([p.values for p in predictions], references, schema, training_chains)
    if run.predictor.calibration:
        scores |= _score_trust(predictions, references, run.predictor, precision)
    return {"split": split} | scores


def _score_trust(
    predictions: list[Prediction],
    references: list[Reference],
    predictor: AttributePredictor,
    precision: float,
) -> dict[str, Any]:
    schema, outcomes = predictor.schema, []
    cells: Counter[str] = Counter()
    written: dict[str, list[bool]] = defaultdict(list)
    policy = Policy(predictor.calibration, precision, tally(predictions))
    for prediction, reference in zip(predictions, references, strict=True):
        sure = policy.decide(prediction).sure
        confidences = prediction.confidences
        for name in schema.names:
            if not (accepted := schema.answers(name, reference.get(name))):
                continue
            cells[name] += 1
            is_path = name == schema.path_name and name not in schema.sets
            is_right = partial(choice_is_right, accepted=accepted, is_path=is_path)
            if name in confidences:
                outcomes.append((confidences[name], is_right(prediction.options(name)[0][0])))
            if name in sure:
                written[name].append(is_right(sure[name][0]))
    scores = {"precision": precision, "calibration_error": calibration_error(outcomes)}
    return scores | score_filling(cells, written)


def _load(
    catalogue: Source, layout: Layout, run: PredictionRun, split: str | None
) -> Mapping[str, Dataset]:
    source = open_source(catalogue, layout, run.layout)
    if (products := source.whole) is None:
        return source.parts
    config = run.predictor.model.config
    if split == EVERY_ROW or labelled_digest(products) != (config.catalogue or {}).get("digest"):
        return {EVERY_ROW: products}
    if config.recipe["folds"]:
        raise InputError(
            "The model learnt from every labelled row here, so scores on them would flatter it. "
            "Its README.md has held-out scores. Give another file, or insist with --split all."
        )
    rows = products
    if config.format_version > 1:  # split as its training did
        rows = as_lessons(rows, run.layout, find_reviews((), [catalogue]))
    return {**validation_split(rows), EVERY_ROW: products}
