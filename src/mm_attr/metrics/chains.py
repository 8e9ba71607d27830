"""The paper's measures, on plain values."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any

from mm_attr.errors import InputError
from mm_attr.schema.chain import Schema
from mm_attr.schema.values import (
    NO_VALUE,
    Cell,
    Values,
    accepted_values,
    fold,
    path_nodes,
    set_members,
)

Reference = Mapping[str, Cell]
Texts = Mapping[str, str]
Chain = tuple[str, ...]


def reference_chains(reference: Reference, schema: Schema) -> Iterator[Chain]:
    """Yield every whole chain that a reference accepts. One with a blank yields none."""
    return product(*(schema.answers(name, reference.get(name)) for name in schema.names))


def chain_is_right(prediction: Values, reference: Reference) -> bool:
    return all(
        (prediction[name] or NO_VALUE) in accepted
        for name in prediction
        if (accepted := accepted_values(reference.get(name)))
    )


def choice_is_right(value: str, accepted: Sequence[str], is_path: bool) -> bool:
    """Say whether a value may be written. An ancestor of a right path is true, if less exact."""
    if is_path:
        return value in accepted or any(value in path_nodes(path) for path in accepted)
    return value in accepted or _loose(value) in map(_loose, accepted)


def _loose(value: str) -> set[str]:
    """A copied value may differ from its label in letter case, and a set then in its order."""
    return set(map(fold, set_members(value)))


def score_chains(
    predictions: Sequence[Values],
    references: Sequence[Reference],
    schema: Schema,
    training_chains: Container[Chain] | None = None,
) -> dict[str, Any]:
    """Score predictions, as fractions.

    A reference cell is a value, a list of values of which any is right, or None. Blank cells,
    and rows of nothing else, are not scored. A value outside the schema is simply never matched.
    """
    rows: list[tuple[Texts, Reference]] = [
        (
            {name: schema.as_text(name, value) for name, value in prediction.items()},
            {name: schema.answers(name, reference.get(name)) for name in schema.names},
        )
        for prediction, reference in zip(predictions, references, strict=True)
        if any(accepted_values(reference.get(name)) for name in schema.names)
    ]
    if not rows:
        raise InputError(f"No row has a value for {', '.join(schema.names)} to score against.")
    right = [chain_is_right(*row) for row in rows]
    cells = {
        name: labelled
        for name in schema.names
        if (labelled := _labelled_cells(rows, name))  # an attribute may be blank throughout
    }
    scores: dict[str, Any] = {
        "rows": len(rows),
        "chain_accuracy": fmean(right),
        "chain_accuracy_interval": wilson_interval(fmean(right), len(rows)),
        "attribute_accuracy": {
            name: fmean(value in accepted for value, accepted in pairs)
            for name, pairs in cells.items()
        },
        "attribute_macro_f1": {name: _macro_f1(pairs) for name, pairs in cells.items()},
        "inconsistent_share": fmean(
            not schema.is_consistent(schema.as_values(texts)) for texts, _ in rows
        ),
    }
    if schema.path_name in cells and schema.path_name not in schema.sets:
        scores["hierarchical_f1"] = _hierarchical_f1(cells[schema.path_name])
    if training_chains is not None:
        groups: dict[str, list[bool]] = {"seen": [], "unseen": []}
        for (_, reference), is_right in zip(rows, right, strict=True):
            if chains := list(product(*map(accepted_values, reference.values()))):
                seen = any(chain in training_chains for chain in chains)
                groups["seen" if seen else "unseen"].append(is_right)
        for name, results in groups.items():
            scores[f"{name}_rows"] = len(results)
            scores[f"{name}_chain_accuracy"] = fmean(results) if results else None
    return scores


def wilson_interval(share: float, rows: int, z: float = 1.96) -> list[float]:
    """The 95% confidence interval of a share measured on `rows` independent rows."""
    centre = share + z**2 / (2 * rows)
    spread = z * math.sqrt(share * (1 - share) / rows + z**2 / (4 * rows**2))
    return [min(1.0, max(0.0, (centre + s) / (1 + z**2 / rows))) for s in (-spread, spread)]


def _labelled_cells(rows: list[tuple[Texts, Reference]], name: str) -> list[tuple[str, list[str]]]:
    return [
        (prediction.get(name, NO_VALUE), accepted)
        for prediction, reference in rows
        if (accepted := accepted_values(reference.get(name)))
    ]


def _macro_f1(cells: list[tuple[str, list[str]]]) -> float:
    """The mean F1 of every value that is predicted or expected."""
    hits = Counter(value for value, accepted in cells if value in accepted)
    uses = Counter(value for value, _ in cells)
    uses.update(value if value in accepted else accepted[0] for value, accepted in cells)
    return fmean(2 * hits[value] / count for value, count in uses.items())


def _hierarchical_f1(cells: list[tuple[str, list[str]]]) -> float:
    """F1 over the nodes along each path, against the accepted path that matches it best."""
    shared = total = 0
    for value, accepted in cells:
        predicted = set(path_nodes(value))
        overlaps = [
            (2 * len(predicted.intersection(nodes)), len(predicted) + len(nodes))
            for nodes in map(path_nodes, accepted)
        ]
        best = max(overlaps, key=lambda overlap: overlap[0] / max(1, overlap[1]))
        shared, total = shared + best[0], total + best[1]
    return shared / max(1, total)
