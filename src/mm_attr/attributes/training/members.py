"""Choosing the members of a model, and learning a catalogue with them."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from datasets import Dataset

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.training.extractor.joining import add_extractor, chainless
from mm_attr.attributes.training.extractor.plan import CopyPlan
from mm_attr.attributes.training.held_out import HeldOut
from mm_attr.attributes.training.learner import Learner, settle_inputs
from mm_attr.attributes.training.matcher.blending import Blender, Scores
from mm_attr.attributes.training.matcher.learner import Matched, MatcherLearner
from mm_attr.attributes.training.presets import AUTO
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.attributes.training.schema_inference import infer_schema
from mm_attr.catalogue.dataset import (
    count_labels,
    products_in,
    split_by_labels,
    spread_sample,
)
from mm_attr.catalogue.photos.supply import has_photos
from mm_attr.catalogue.sources import Splits
from mm_attr.metrics.chains import Reference, score_chains
from mm_attr.schema.chain import Schema

logger = logging.getLogger(__name__)

# A tenth of fewer rows than this is too few to calibrate on, and too many to spare.
SMALL_CATALOGUE = 3000
FOLDS = 4
TRIAL_PHOTOS, BLENDING_ROWS = 800, 700
MIN_TRIAL_ROWS = 300  # fewer cannot show a gain of one point
MIN_ENCODER_GAIN, MIN_MEMBER_GAIN = 0.01, 0.003  # in the share of cells that are right
MIN_TRIAL_GAIN = 0.004  # beside the network, a trial on few rows shows under half of the gain


def learn(source: Splits, recipe: Recipe, out: Path) -> tuple[AttributePredictor, HeldOut]:
    """Return an uncalibrated model. The network keeps its checkpoints under `out`."""
    if not (plan := CopyPlan.of(source, recipe)):
        return _learn_chain(source, recipe, out)
    if listed := plan.chain_source(source):
        predictor, held_out = _learn_chain(listed, recipe, out)
    else:
        predictor, held_out = chainless(recipe), HeldOut(source.products)
    return add_extractor(predictor, held_out, source, plan, recipe), held_out


def _learn_chain(source: Splits, recipe: Recipe, out: Path) -> tuple[AttributePredictor, HeldOut]:
    if recipe.builds_network:
        return _learn_network(Learner.prepare(source, recipe, out))
    if recipe.preset == AUTO and _suits_network(source.products, recipe):
        return _learn_both(source, Learner.prepare(source, recipe, out))
    matched = learn_matcher(source, recipe)
    (held_out := HeldOut(source.products)).add_left_out(matched)
    return matched.predictor, held_out


def _suits_network(products: Dataset, recipe: Recipe) -> bool:
    """It needs many labels, and unlike the matcher it reads no photo unless those have some."""
    labelled, others = split_by_labels(products)
    if len(labelled) <= SMALL_CATALOGUE:
        return False
    return recipe.inputs == "text" or has_photos(labelled) or not has_photos(others)


def learn_matcher(source: Splits, recipe: Recipe) -> Matched:
    labelled, unlabelled = split_by_labels(source.products)
    logger.info("Learning from %s labelled products, with the matcher.", f"{len(labelled):,}")
    schema = infer_schema(labelled, recipe.nest, source.lists, source.layout.sets)
    recipe, _ = settle_inputs(source.products, recipe)
    learner = MatcherLearner.prepare(schema, source.lists, labelled, unlabelled, recipe)
    if recipe.preset == AUTO and recipe.inputs == "both" and not _photos_help(learner, recipe):
        logger.info("The photos add under a point here, so the model reads only the text.")
        return Matched.fit(learner, recipe, with_photos=False)
    return Matched.fit(learner, recipe)


def _photos_help(learner: MatcherLearner, recipe: Recipe) -> bool:
    """They are kept wherever the labels cannot show that the text would do."""
    with_photos = sum(bool(product.photo) for product in learner.labelled)
    if with_photos <= TRIAL_PHOTOS or not all(p.text for p in learner.others + learner.labelled):
        return True
    if not all(any(p.labels[name] for p in learner.labelled) for name in learner.schema.names):
        return True
    trial = Matched.fit(learner.trial(TRIAL_PHOTOS), recipe)
    both, references = dict(trial.held_out("both", most=None)), trial.labelled["labels"][:]
    text = {row: p for row, p in trial.held_out("text", most=None) if row in both}
    if len(text) < MIN_TRIAL_ROWS:
        return True
    with_them, without = (
        _cells_right(((found[row], references[row]) for row in text), learner.schema)
        for found in (both, text)
    )
    return with_them - without >= MIN_ENCODER_GAIN


def _cells_right(pairs: Iterable[tuple[Prediction, Reference]], schema: Schema) -> float:
    predictions, references = zip(*pairs, strict=True)
    scores = score_chains([p.values for p in predictions], references, schema)
    return fmean(scores["attribute_accuracy"].values())


def _learn_network(learner: Learner) -> tuple[AttributePredictor, HeldOut]:
    training, validation = learner.parts["train"], learner.parts.get("validation")
    is_small = learner.source.whole is not None and len(training) < SMALL_CATALOGUE
    cross_validates, held_out = (
        is_small and learner.recipe.caches_features,
        HeldOut(learner.source.products),
    )
    if cross_validates:
        training, validation = learner.everything, None
    logger.info("Learning from %s labelled rows, with the network.", f"{len(training):,}")
    schema = learner.infer_schema(training)

    if cross_validates:
        for fold_predictor, products in learner.cross_validate(schema, FOLDS):
            held_out.add(fold_predictor, products)
        logger.info("The final model learns from every labelled row.")
    predictor = learner.learn(schema, training, validation, select=validation is not None)
    if validation:
        held_out.add(predictor, validation)
    predictor.model.config.recipe["folds"] = FOLDS if cross_validates else None
    return predictor, held_out


def _learn_both(source: Splits, learner: Learner) -> tuple[AttributePredictor, HeldOut]:
    """Train the network, and let the validation rows say which members to keep."""
    recipe, training = learner.recipe, split_by_labels(learner.parts["train"])[0]
    if not (validation := learner.parts.get("validation")):
        return _learn_network(learner)
    logger.info("Learning from %s labelled rows.", f"{len(training):,}")
    # Ten thousand nodes with no label would slow the network down, and never be chosen.
    lists = {
        name: replace(listed, lists_unseen=name != source.layout.path)
        for name, listed in source.lists.items()
    }
    schema = infer_schema(training, recipe.nest, lists, source.layout.sets)
    matching = MatcherLearner.prepare(schema, lists, training, None, recipe)
    network = learner.learn(schema, training, validation, select=True)

    sample = spread_sample(validation, BLENDING_ROWS)
    blender = Blender(network, list(products_in(sample)), sample["labels"][:])
    chosen = _choose(matching, blender, recipe, _only_matcher_knows(schema, training))
    chosen.model.config.recipe["folds"], held_out = None, HeldOut(learner.source.products)
    held_out.add(chosen, validation)
    return chosen, held_out


def _only_matcher_knows(schema: Schema, training: Dataset) -> bool:
    """The network writes one member of a set, and nothing that no label has."""
    rows = [labels for labels, _ in count_labels(training)]
    return any(
        a.is_set
        or (
            not a.is_path
            and set(a.values) - {v for row in rows for v in schema.spellings(a.name, row[a.name])}
        )
        for a in schema.attributes
    )


def _choose(
    learner: MatcherLearner, blender: Blender, recipe: Recipe, needs_matcher: bool
) -> AttributePredictor:
    def tried(learner: MatcherLearner, with_photos: bool) -> tuple[Matcher, Scores]:
        matcher = learner.fit(with_photos).matcher
        return matcher, blender.fit(matcher, learner.read(blender.products, with_photos))

    with_photos = bool(learner.reader.photo)
    if with_photos and learner.reader.text:
        trial = learner.trial(TRIAL_PHOTOS)
        gain = tried(trial, True)[1].together - tried(trial, False)[1].together
        logger.debug("In a trial, the pretrained photo encoder adds %.1f points.", 100 * gain)
        with_photos = gain >= MIN_TRIAL_GAIN
    matcher, scores = tried(learner, with_photos)
    logger.info(
        "Cells right on held-out rows: the network %.1f%%, the matcher %.1f%%, together %.1f%%.",
        *(100 * share for share in (scores.network, scores.matcher, scores.together)),
    )
    network, reads_all = blender.network, with_photos or recipe.inputs == "text"
    if scores.together - scores.network < MIN_ENCODER_GAIN and not needs_matcher:
        logger.info("The model keeps the network alone, which is far quicker.")
        return network
    if scores.together - scores.matcher < MIN_MEMBER_GAIN and reads_all:
        logger.info("The model keeps the matcher alone.")
        return learner.alone(matcher, recipe)
    logger.info("The model keeps both.")
    return learner.join(network.model, network.processor, matcher)
