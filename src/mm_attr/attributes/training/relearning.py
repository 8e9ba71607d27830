"""Fitting a saved matcher again, to more labels. It needs no network, and no file but its own."""

import copy
from dataclasses import replace
from typing import Any

from datasets import Dataset

from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.training.held_out import HeldOut
from mm_attr.attributes.training.matcher.learner import Matched, MatcherLearner
from mm_attr.attributes.training.matcher.pretrained import Pretrained
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.attributes.training.schema_inference import infer_schema
from mm_attr.attributes.trust.calibration import COPIED
from mm_attr.catalogue.dataset import split_by_labels, without_attributes
from mm_attr.catalogue.value_lists import ValueList, ValueLists
from mm_attr.schema.chain import Schema
from mm_attr.schema.problems import Problems


def relearn(old: AttributePredictor, rows: Dataset, with_photos: bool) -> AttributePredictor:
    """Return a calibrated model. It keeps the old one's extractor as it is."""
    config, chain = old.model.config, old.model.schema
    rows = without_attributes(rows, set(old.schema.names) - set(chain.names))
    labelled, unlabelled = split_by_labels(rows)
    lists, recipe = _lists(chain, config.matcher["lists"]), Recipe(hierarchy=config.hierarchy)
    schema = infer_schema(labelled, config.recipe["nest"], lists, chain.sets)
    schema = replace(
        schema, attributes=[replace(a, is_open=chain[a.name].is_open) for a in schema.attributes]
    )
    pretrained = Pretrained.kept_by(old, with_photos)
    learner = MatcherLearner.prepare(schema, lists, labelled, unlabelled, pretrained)
    learner.problems = Problems(quiet=True)
    matched, held_out = Matched.fit(learner, recipe), HeldOut(rows)
    held_out.add_left_out(matched)
    model = matched.predictor.model
    held_out.calibrate(matched.predictor)
    model.config.catalogue = config.catalogue
    model.config.recipe |= {key: config.recipe[key] for key in ("preset", "nest", "corpus")}
    if old.model.extractor and old.calibration:
        model.set_extractor(old.model.extractor)
        if COPIED in old.calibration.curves:
            model.config.calibration["curves"][COPIED] = copy.deepcopy(
                config.calibration["curves"][COPIED]
            )
    return AttributePredictor(model, matched.predictor.processor)


def _lists(schema: Schema, saved: dict[str, dict[str, Any]]) -> ValueLists:
    """A person may add a value to any list."""
    lists = {}
    for attribute in schema.attributes:
        if (own := saved.get(attribute.name)) is None:
            continue
        meanings = {value: own["meanings"].get(value, "") for value in attribute.values if value}
        lists[attribute.name] = listed = ValueList(meanings, own["names"], is_closed=False)
        for scope in (s for s in schema.scopes if s.child == attribute.name and own["has_scope"]):
            nodes = schema[scope.parent].values
            listed.applies = {node for node in nodes if scope.applies([node], True)}
    return lists
