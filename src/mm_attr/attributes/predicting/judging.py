"""From a batch's encoded inputs to uncalibrated predictions."""

from collections.abc import Mapping, Sequence
from itertools import compress

import torch
from torch import Tensor

from mm_attr.attributes.decoding import prediction as kinds
from mm_attr.attributes.decoding.marginals import read_beams
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.modeling.matcher.member import Match
from mm_attr.attributes.predicting.backend import Backend
from mm_attr.attributes.predicting.given import encode_known, given_problems, list_values
from mm_attr.schema.chain import UNKNOWN, Schema
from mm_attr.schema.values import Values

DOUBTED_GIVEN, UNSEEN_GIVEN = "a given value looks wrong", "it depends on an unknown given value"
LEAST_CHANCE = 0.002  # of a given value that is believed


def predict_chains(
    backend: Backend,
    inputs: Mapping[str, Tensor],
    match: Match | None,
    given: Sequence[Values],
    alternatives: int,
    checked: Sequence[str] = (),
) -> list[Prediction]:
    """A given value of a `checked` attribute is set aside if the product makes it very unlikely."""
    schema, constraints = backend.model.schema, backend.model.constraints
    known = encode_known(schema, given)
    contradicted = constraints.contradicted(known)
    known = known.masked_fill(contradicted, UNKNOWN)
    beams = backend.search(inputs, known, match)
    chains, estimates = read_beams(beams, schema, known, alternatives)

    owners = torch.tensor([schema.names.index(p.attribute.name) for p in schema.positions])
    chances = constraints.over_trees(beams.given_chances)
    if match:  # it remembers the labels that it learnt, right or wrong
        chances = chances.minimum(match["match_label_chance"].cpu()[:, owners])
    is_checked = torch.tensor([name in checked for name in schema.names])[owners]
    doubted = (chances < LEAST_CHANCE) & (known != UNKNOWN) & is_checked
    if len(rows := doubted.any(dim=1).nonzero()[:, 0]):
        rest = known.masked_fill(doubted, UNKNOWN)[rows]
        own, own_match = ({n: x[rows] for n, x in each.items()} for each in (inputs, match or {}))
        again = read_beams(backend.search(own, rest, own_match), schema, rest, alternatives)
        for row, chain, found in zip(rows.tolist(), *again, strict=True):
            for name in schema.unrelated(_named(schema, doubted[row].tolist())):
                chains[row][name], estimates[row][name] = chain[name], found[name]

    predictions = [
        Prediction(values, {}, found) for values, found in zip(chains, estimates, strict=True)
    ]
    if match:
        for field in ("support", "has_sibling", "is_new"):
            for found, row_values in zip(estimates, match[f"match_{field}"].tolist(), strict=True):
                for name, value in zip(schema.names, row_values, strict=True):
                    setattr(found[name], field, value)
    elif beams.support is not None:
        for found, support in zip(estimates, beams.support.tolist(), strict=True):
            for estimate in found.values():
                estimate.support = support
    for prediction, values, *flags in zip(
        predictions, given, contradicted.tolist(), doubted.tolist(), strict=True
    ):
        if values:
            _keep_given(prediction, schema, values, *(_named(schema, each) for each in flags))
    return predictions


def _named(schema: Schema, flags: Sequence[bool]) -> list[str]:
    return list(dict.fromkeys(p.attribute.name for p in compress(schema.positions, flags)))


def _keep_given(
    prediction: Prediction, schema: Schema, given: Values, blocked: list[str], doubted: list[str]
) -> None:
    # No value could agree with given ones that exclude each other.
    for name in [*blocked, *given]:
        prediction.values[name] = given.get(name)
        prediction.estimates.pop(name, None)
    prediction.has_given = True
    prediction.problems |= given_problems(schema, given, blocked)
    if doubted:
        listed = list_values({name: given[name] for name in doubted})
        prediction.problems[kinds.UNLIKELY_VALUE] = f"The product makes {listed} very unlikely."
    unseen = [name for name, value in given.items() if not schema.knows_all(name, value)]
    for names, reason in ((unseen, UNSEEN_GIVEN), (doubted, DOUBTED_GIVEN)):
        related = prediction.estimates.keys() - schema.unrelated(names) if names else ()
        prediction.unvouched |= dict.fromkeys(related, reason)
