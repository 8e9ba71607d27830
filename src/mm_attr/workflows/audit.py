"""Finding the labels that are likeliest to be wrong."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from datasets import concatenate_datasets

from mm_attr.attributes.configuration import INPUTS
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.predicting.run import PredictionRun
from mm_attr.attributes.training.extractor.joining import add_extractor, chainless
from mm_attr.attributes.training.extractor.plan import CopyPlan
from mm_attr.attributes.training.held_out import HeldOut
from mm_attr.attributes.training.learner import Learner
from mm_attr.attributes.training.matcher.learner import MAX_LABELLED
from mm_attr.attributes.training.members import learn_matcher
from mm_attr.attributes.training.presets import AUTO
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.attributes.trust.calibration import Trial
from mm_attr.catalogue.dataset import has_labels, products_in
from mm_attr.catalogue.files import spreadsheet_safe_csv
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.sources import Source, Splits
from mm_attr.encoders.host import borrowed_state
from mm_attr.encoders.processes import start_processes
from mm_attr.hub.outputs import Output, claimed
from mm_attr.metrics.chains import choice_is_right
from mm_attr.schema.chain import Schema
from mm_attr.schema.problems import Problems
from mm_attr.workflows.lessons import open_lessons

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


def audit(
    catalogue: Source,
    out: str | os.PathLike[str],
    layout: Layout | None = None,
    recipe: Recipe | None = None,
    *,
    overwrite: bool = False,
) -> list[Suspect]:
    """Rank the labels that a model trained without their row disagrees with, into a CSV file."""
    output, is_first = Output(out, "list of suspects", overwrite), start_processes().is_main_process
    with claimed([output] if is_first else [], catalogue, *(layout or Layout()).files):
        suspects = _ranked(catalogue, layout or Layout(), recipe or Recipe())
        if is_first:
            with (
                output.writing() as partial,
                spreadsheet_safe_csv(partial, Suspect._fields) as write,
            ):
                write(*([*s[:4], f"{s.confidence:.4f}", f"{s.suspicion:.6f}"] for s in suspects))
    return suspects


@borrowed_state()
def _ranked(catalogue: Source, layout: Layout, recipe: Recipe) -> list[Suspect]:
    source, _ = open_lessons(catalogue, layout, recipe, None)
    if source.whole is None:
        source = replace(source, whole=concatenate_datasets(list(source.parts.values())))
    is_large = recipe.preset == AUTO and sum(has_labels(source.products)) > MAX_LABELLED
    predict = _cross_validated if recipe.builds_network or is_large else _left_out
    plan, held_out = CopyPlan.of(source, recipe), HeldOut(source.products)
    listed = plan.chain_source(source) if plan else source
    predictor = predict(listed, recipe, held_out.usual) if listed else chainless(recipe)
    if plan:  # without fine-tuning, every row is held out
        predictor = add_extractor(predictor, held_out, source, plan, recipe, may_tune=False)
    suspects = (s for trial in held_out.usual for s in _suspects(trial, predictor.schema))
    return sorted(suspects, key=lambda suspect: -suspect.suspicion)


def _cross_validated(source: Splits, recipe: Recipe, trials: list[Trial]) -> AttributePredictor:
    with tempfile.TemporaryDirectory() as checkpoints:
        learner = Learner.prepare(source, recipe, Path(checkpoints), with_test=True)
        schema = learner.infer_schema(learner.everything)
        for predictor, products in learner.cross_validate(schema, FOLDS):
            run = PredictionRun.start(predictor, "both", Problems(quiet=True))
            found = zip(
                products_in(products), run.predict_hidden(products, ALTERNATIVES), strict=True
            )
            trials += [Trial(prediction, row.labels, row.id, row) for row, prediction in found]
    return predictor


def _left_out(source: Splits, recipe: Recipe, trials: list[Trial]) -> AttributePredictor:
    matched = learn_matcher(source, recipe)
    products = list(products_in(matched.labelled))
    # A row's last prediction rests on every input that it has.
    found = (each for kind in INPUTS[::-1] for each in matched.held_out(kind, ALTERNATIVES, None))
    trials += [Trial(p, products[row].labels, row, products[row]) for row, p in dict(found).items()]
    return matched.predictor


def _suspects(trial: Trial, schema: Schema) -> Iterator[Suspect]:
    for name, estimate in trial.prediction.estimates.items():
        given = list(filter(None, schema.answers(name, trial.reference[name])))
        if not given or not estimate.choices:
            continue
        suggestion, confidence = estimate.choices[0]
        if not choice_is_right(suggestion, given, name == schema.path_name):
            # A label that is an ancestor of the suggestion is vague, but hardly wrong.
            options = [*estimate.choices, *estimate.alternatives]
            chance = max((share for value, share in options if value in given), default=0)
            suspicion = confidence / (confidence + chance + LEAST_CHANCE)
            yield Suspect(trial.row.id, name, given[0], suggestion, confidence, suspicion)
