"""What a caller says about a product: its text, its photos and the values already known."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from mm_attr.attributes.decoding import prediction as kinds
from mm_attr.encoders.pixels import as_photo
from mm_attr.errors import InputError
from mm_attr.schema.chain import UNKNOWN, Schema
from mm_attr.schema.product import Product
from mm_attr.schema.values import Value, Values, accepted_values


def given_values(schema: Schema, product: Product) -> dict[str, Value]:
    """A set is given whole. Of several alternatives in a cell, the first stands for them."""
    given: dict[str, Value] = dict(product.known)
    return given | {name: list(product.labels[name]) for name in schema.sets & given.keys()}


def encode_known(schema: Schema, known: Sequence[Values]) -> Tensor:
    """Return `[products, positions]` labels. Blank and unseen values are left free."""
    chains = []
    for values in known:
        schema.check_names(values)
        seen = {
            name: members
            for name, value in values.items()
            if (members := [v for v in accepted_values(value) if v and schema.knows(name, v)])
        }
        chains.append(schema.encode(seen) if seen else [UNKNOWN] * len(schema.positions))
    return torch.tensor(chains)


def given_problems(
    schema: Schema, given: Values, blocked: Sequence[str] | None = None
) -> dict[str, str]:
    """Describe given values that the model never saw, or that contradict each other.

    `blocked` names the attributes of the hierarchies in conflict, if the caller knows them.
    """
    problems: dict[str, str] = {}
    if not given:
        return problems
    seen = {name: value for name, value in given.items() if schema.knows_all(name, value)}
    if blocked is None and not schema.is_consistent(seen):
        blocked = [name for nesting in schema.nestings for name in (nesting.parent, nesting.child)]
    if blocked:
        clash = list_values({name: seen[name] for name in blocked if name in seen})
        problems[kinds.CONTRADICTION] = f"These values do not go together: {clash}."
    if unseen := {name: value for name, value in given.items() if name not in seen}:
        problems[kinds.UNSEEN_VALUE] = f"The model never saw {list_values(unseen)}."
    return problems


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out None, and NaN, which is how pandas spells it."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }


def as_product(given: Product | Mapping[str, Any]) -> Product:
    if isinstance(given, Product):
        return given
    given = _present(given)
    if strange := given.keys() - {"title", "image", "known"}:
        raise InputError(f"A product has title, image and known, not {', '.join(sorted(strange))}.")
    if not isinstance(title := given.get("title", ""), str):
        raise InputError(f"A title is a string or None, not {title!r}.")
    known = _present(given.get("known") or {})
    labels = {name: [str(v).strip() for v in _listed(value)] for name, value in known.items()}
    photos = [photo for photo in map(as_photo, _listed(given.get("image"))) if photo]
    return Product(text=title, photos=photos, labels=labels)


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def list_values(values: Values) -> str:
    return ", ".join(f"{name} {value!r}" for name, value in values.items())
