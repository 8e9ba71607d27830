"""How likely each value is, allowing for doubt about the attributes before it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mm_attr.attributes.decoding.beams import Beams
from mm_attr.attributes.decoding.sets import likeliest_sets
from mm_attr.schema.chain import UNKNOWN, Schema
from mm_attr.schema.values import Value, path_nodes

Scored = list[tuple[str, float]]


@dataclass
class Estimate:
    """What could be written into one cell, with a confidence for each.

    `choices` is the predicted value, and for a path then its ancestors, deepest first. It is
    empty where the model predicts no value. `alternatives` are other values, likeliest first.
    A set stands as its text. `no_value` is the chance that the product has no such value.
    `support` grows with how well labelled products bear the value out, and `has_sibling` says that
    one of them is a variant of this one. Calibration adds the `context` that judges the cell, and
    its `familiarity`: the share of held-out cells that had less support.
    """

    choices: Scored
    alternatives: Scored
    no_value: float = 0.0
    support: float | None = None
    has_sibling: bool = False
    is_new: bool = False  # no labelled product has the best value
    context: str = "both"
    familiarity: float = 1.0
    is_copied: bool = False
    quote: str = ""  # the words that a copied value came from, among their neighbours


def read_beams(
    beams: Beams, schema: Schema, known: Tensor, alternatives: int
) -> tuple[list[dict[str, Value]], list[dict[str, Estimate]]]:
    """Return each product's best chain, and uncalibrated estimates for its attributes."""
    chains, weights, steps = beams.chains, beams.weights, beams.steps
    has_known = (known != UNKNOWN).any(dim=1)
    estimates: list[dict[str, Estimate]] = [{} for _ in range(len(chains))]

    # Averaging each beam's next-value distribution counts the doubt about its prefix.
    marginals = [(weights[..., None] * step).sum(dim=1) for step in steps]
    best = [chains[:, 0, i, None] - p.no_value_id for i, p in enumerate(schema.positions)]
    sure = torch.cat([m.gather(1, b) for m, b in zip(marginals, best, strict=True)], dim=1)
    # A value known later in the chain shows only in the beams' weights.
    agreement = (weights[..., None] * (chains == chains[:, :1])).sum(dim=1)
    sure = torch.where(has_known[:, None], torch.minimum(sure, agreement), sure)
    for link in schema.links:  # a value is no surer than the parent that it implies
        if link.parent < link.child:
            sure[:, link.child] = torch.minimum(sure[:, link.child], sure[:, link.parent])

    for index, position in enumerate(schema.positions):
        if not position.attribute.is_path:
            found = _value_estimates(
                list(position.label_ids),
                marginals[index],
                best[index],
                sure[:, index],
                alternatives,
            )
            for row, estimate in zip(estimates, found, strict=True):
                row[position.attribute.name] = estimate
    if schema.path_name:
        depth = sum(position.attribute.is_path for position in schema.positions)
        along = torch.cat([steps[i][:, 0].gather(1, best[i]) for i in range(depth)], dim=1)
        nodes_sure = torch.minimum(along.cumprod(dim=1), sure[:, :depth])
        for row, *parts in zip(estimates, chains, weights, nodes_sure, strict=True):
            row[schema.path_name] = _path_estimate(schema, *parts)
    texts = [schema.decode(chain) for chain in chains[:, 0].tolist()]
    for attribute in (each for each in schema.attributes if each.name in beams.members):
        name = attribute.name
        found_sets = likeliest_sets(attribute.values, beams.members[name], 1 + alternatives)
        for row, text, sets in zip(estimates, texts, found_sets, strict=True):
            if text[name] and sets:
                text[name], left = sets[0][0], 1 - row[name].no_value
                sets = [(value, chance * left) for value, chance in sets]
                row[name].choices, row[name].alternatives = sets[:1], sets[1:]
    return list(map(schema.as_values, texts)), estimates


def _value_estimates(
    values: list[str], marginal: Tensor, best: Tensor, sure: Tensor, alternatives: int
) -> list[Estimate]:
    others = marginal.scatter(1, best, 0)
    others[:, 0] = 0  # "no value" is never offered
    shares, indices = others.topk(min(alternatives, len(values)))
    return [
        Estimate(
            [(values[chosen], confidence)] if chosen else [],
            [(values[i], share) for i, share in zip(*rest, strict=True) if share > 0],
            none,
        )
        for chosen, confidence, none, *rest in zip(
            *(x.tolist() for x in (best[:, 0], sure, marginal[:, 0], indices, shares)), strict=True
        )
    ]


def _path_estimate(schema: Schema, chains: Tensor, weights: Tensor, sure: Tensor) -> Estimate:
    name = schema.path_name or ""
    best, *others = (schema.decode(chain)[name] or "" for chain in chains.tolist())
    choices = list(zip(path_nodes(best), sure.tolist(), strict=False))[::-1]
    shares: dict[str, float] = {}
    for path, weight in zip(others, weights[1:].tolist(), strict=True):
        if path != best and weight > 0:
            shares[path] = shares.get(path, 0) + weight
    return Estimate(choices, list(shares.items()))
