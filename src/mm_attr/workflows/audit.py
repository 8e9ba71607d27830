"""Finding the labels that are likeliest to be wrong."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.run import PredictionRun
from mm_attr.attributes.training.learner import Learner
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.catalogue.dataset import products_in
from mm_attr.catalogue.files import check_outputs, spreadsheet_safe_csv, written_whole
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.sources import Source
from mm_attr.encoders.host import borrowed_state
from mm_attr.metrics.chains import choice_is_right
from mm_attr.schema.chain import Schema
from mm_attr.schema.problems import Problems
from mm_attr.schema.product import Product

FOLDS = 3
ALTERNATIVES = 20
# Keeps labels that the model gives no chance at all in the order of its confidence.
LEAST_CHANCE = 1e-4


class Suspect(NamedTuple):
    id: str
    attribute: str
    value: str
    suggestion: str
    confidence: float
    suspicion: float


@borrowed_state()
def audit(
    catalogue: Source,
    out: str | os.PathLike[str],
    layout: Layout | None = None,
    recipe: Recipe | None = None,
) -> list[Suspect]:
    """Rank the labels that a model trained without their row disagrees with, into a CSV file."""
    check_outputs([Path(out)], catalogue)
    suspects: list[Suspect] = []
    with tempfile.TemporaryDirectory() as checkpoints:
        learner = Learner.prepare(
            catalogue, layout or Layout(), recipe or Recipe(), Path(checkpoints), with_test=True
        )
        schema = learner.infer_schema(learner.everything)
        for predictor, products in learner.cross_validate(schema, FOLDS):
            run = PredictionRun.start(predictor, "both", Problems(quiet=True))
            predictions = run.predict_hidden(products, ALTERNATIVES)
            for product, prediction in zip(products_in(products), predictions, strict=True):
                suspects += _suspects(product, prediction, schema)
    suspects.sort(key=lambda suspect: -suspect.suspicion)
    with (
        written_whole(Path(out)) as partial,
        spreadsheet_safe_csv(partial, Suspect._fields) as write,
    ):
        for suspect in suspects:
            write([*suspect[:4], f"{suspect.confidence:.4f}", f"{suspect.suspicion:.6f}"])
    return suspects


def _suspects(product: Product, prediction: Prediction, schema: Schema) -> Iterator[Suspect]:
    for name, estimate in prediction.estimates.items():
        given = list(filter(None, schema.spellings(name, product.labels[name])))
        if not given or not estimate.choices:
            continue
        suggestion, confidence = estimate.choices[0]
        if not choice_is_right(suggestion, given, name == schema.path_name):
            # A label that is an ancestor of the suggestion is vague, but hardly wrong.
            options = [*estimate.choices, *estimate.alternatives]
            chance = max((share for value, share in options if value in given), default=0)
            suspicion = confidence / (confidence + chance + LEAST_CHANCE)
            yield Suspect(product.id, name, given[0], suggestion, confidence, suspicion)
