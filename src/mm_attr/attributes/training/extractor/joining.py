"""Adding an extractor to a model, and its copies to the model's held-out predictions."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mm_attr.attributes.configuration import AttributeConfig
from mm_attr.attributes.decoding.marginals import Estimate
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.modeling.sequential import MultimodalSequentialForAttributes
from mm_attr.attributes.predicting.copying import Copier, Copies, blend
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.attributes.processing.tokenizer import AttributeTokenizer
from mm_attr.attributes.training.extractor.learner import Copied, ExtractorLearner
from mm_attr.attributes.training.extractor.plan import CopyPlan
from mm_attr.attributes.training.held_out import HeldOut
from mm_attr.attributes.training.matcher.pretrained import Pretrained
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.attributes.training.schema_inference import with_open_attributes
from mm_attr.attributes.trust.calibration import COPIED, Trial
from mm_attr.catalogue.dataset import labelled_rows, spread
from mm_attr.catalogue.sources import Splits
from mm_attr.catalogue.targets import listing
from mm_attr.metrics.chains import choice_is_right
from mm_attr.schema.chain import Schema

logger = logging.getLogger(__name__)

MAX_LABELLED, LANGUAGE_ROWS = 10_000, 300
WEIGHTS = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)
LEAST_CHANCE = 0.01
MIN_GAIN = 0.03  # nats a cell, for which an attribute's text is worth reading again


def chainless(recipe: Recipe) -> AttributePredictor:
    """Make a model that lists no attribute, for an extractor to join."""
    config = AttributeConfig(chain={}, inputs="text", network=False)
    config.recipe = {"preset": recipe.preset, "folds": "by fold"}
    tokenizer = AttributeTokenizer.train([], pieces=0, max_length=64)
    return AttributePredictor(
        MultimodalSequentialForAttributes(config), AttributeProcessor(tokenizer)
    )


def add_extractor(
    predictor: AttributePredictor,
    held_out: HeldOut,
    source: Splits,
    plan: CopyPlan,
    recipe: Recipe,
    may_tune: bool = True,
) -> AttributePredictor:
    """`held_out` gains the copied cells, and loses those of a shared attribute that were learnt."""
    model, chain, products = predictor.model, predictor.schema, source.products
    tied = {s.parent for s in chain.scopes} | {
        x for n in chain.nestings for x in (n.parent, n.child)
    }
    shared = [name for name in plan.shared if name not in tied]
    if not (names := [*plan.alone, *shared]):
        return predictor
    labelled = labelled_rows(products)
    schema = with_open_attributes(chain, labelled, plan.alone, shared, source.layout.sets)
    texts = products.select(spread(len(products), LANGUAGE_ROWS))["text"][:]
    encoder = Pretrained.load(replace(recipe, inputs="text"), list(filter(None, texts))).text
    assert encoder
    rows = labelled.select(spread(len(labelled), MAX_LABELLED))
    learner = ExtractorLearner(schema, names, rows, encoder)
    if plan.alone:
        logger.info("Copying %s from the text.", listing(plan.alone))
    copied = learner.learn(recipe.seed, may_tune, {trial.row.text for trial in held_out.usual})

    by_text = {learner.products[row].text: found for row, found in copied.held_out.items()}
    columns = copied.model.config.columns
    for column in (each for each in columns if each.name in shared):
        column.weight = _best_weight(column.name, held_out.usual, by_text, schema)
    shared = [column.name for column in columns if column.name in shared and column.weight]
    if not (plan.alone or shared):
        return predictor
    if shared:
        logger.info("Copying %s from the text, where it says them.", listing(shared))

    schema = with_open_attributes(chain, labelled, plan.alone, shared, source.layout.sets)
    copied.model.config.describe(columns, schema)
    model.schema = replace(chain, attributes=[schema[name] for name in chain.names])
    model.config.chain = model.schema.to_dict()
    model.set_extractor(copied.model)
    held_out.alike = learner.seldom_held_out(copied)
    _join_trials(held_out, learner, copied, by_text, schema, shared, chain.names)
    return AttributePredictor(model, predictor.processor)


def _best_weight(
    name: str, trials: Sequence[Trial], copies: Mapping[str, Copies], schema: Schema
) -> float:
    cells = [
        (trial.prediction.estimates[name], copies[trial.row.text][name], accepted)
        for trial in trials
        if trial.row.text in copies and name in trial.prediction.estimates
        if (accepted := schema.answers(name, trial.reference[name]))
    ]
    totals = {
        weight: sum(_fit(blend(listed, copied, weight), right) for listed, copied, right in cells)
        for weight in WEIGHTS
    }
    best = max(totals, key=totals.__getitem__)
    return best if totals[best] - totals[0] > MIN_GAIN * len(cells) else 0.0


def _fit(estimate: Estimate, accepted: Sequence[str]) -> float:
    options = [*estimate.choices, *estimate.alternatives, ("", estimate.no_value)]
    return math.log(
        LEAST_CHANCE + sum(c for v, c in options if choice_is_right(v, accepted, False))
    )


def _join_trials(
    held_out: HeldOut,
    learner: ExtractorLearner,
    copied: Copied,
    by_text: Mapping[str, Copies],
    schema: Schema,
    shared: Sequence[str],
    listed: Sequence[str],
) -> None:
    copier = Copier(copied.model)
    for trial in {id(trial): trial for trial in [*held_out.trials, *held_out.usual]}.values():
        prediction, copies = trial.prediction, by_text.get(trial.row.text, {})
        if prediction.evidence == "image" or not trial.row.text:
            continue
        for name in (name for name in shared if name not in copies):
            prediction.estimates.pop(name, None)
        both = {name: copies[name] for name in shared if name in prediction.estimates}
        copier.join(prediction, both, schema)

    alone = [name for name in learner.names if name not in listed]
    by_id = {(trial.row.id, trial.row.text): i for i, trial in enumerate(held_out.usual)}
    for row, copies in copied.held_out.items() if alone else ():
        product, prediction = learner.products[row], Prediction({}, evidence=COPIED)
        copier.join(prediction, {name: copies[name] for name in alone}, schema)
        reference = {name: product.labels[name] for name in alone}
        held_out.trials.append(trial := Trial(prediction, reference, learner.groups[row], product))
        if (index := by_id.get((product.id, product.text))) is None:
            held_out.usual.append(trial)
        else:
            held_out.usual[index] = _merged(held_out.usual[index], trial)


def _merged(first: Trial, second: Trial) -> Trial:
    one, other = first.prediction, second.prediction
    both = replace(one, values=one.values | other.values, estimates=one.estimates | other.estimates)
    return first._replace(prediction=both, reference={**first.reference, **second.reference})
