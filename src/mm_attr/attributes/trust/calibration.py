"""Confidences that mean what they say, and the thresholds that reach a precision."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np

from mm_attr.attributes.decoding.prediction import UNFAMILIAR, Prediction
from mm_attr.attributes.trust.curves import (
    EXTREME,
    MIN_CELLS,
    MIN_CONFIDENCE,
    THRESHOLDS,
    Curve,
    Outcome,
)
from mm_attr.metrics.chains import Reference, choice_is_right
from mm_attr.schema.chain import Schema
from mm_attr.schema.product import Product

DEFAULT_PRECISION = 0.95
UNCHECKED_SLOPE = 0.4  # with no labels, the names alone are far too sure of themselves
EXTRA_ERRORS = 0.7  # as in conformal risk control: few cells can vouch for little
NOVELTY_PERCENTILE = 99
CONFUSIONS = 5
COPIED, SHARED = "copied", ""


class Trial(NamedTuple):
    """An uncalibrated prediction of a row that the model did not learn from."""

    prediction: Prediction
    reference: Reference
    group: Hashable  # which its variants share
    row: Product = Product()


def context_of(prediction: Prediction, name: str) -> str:
    """A cell is judged by held-out cells that had the same inputs, and the same kind of help."""
    if prediction.estimates[name].is_copied:
        return COPIED
    if prediction.estimates[name].has_sibling:
        return f"{prediction.evidence}, with a labelled variant"
    return prediction.evidence + ", with given values" * prediction.has_given


@dataclass
class Calibration:
    """`curves` is by context and attribute. `confusions` lists [label, prediction, rows]."""

    curves: dict[str, dict[str, Curve]]
    novelty_limit: float
    confusions: dict[str, list[list[Any]]]

    def __post_init__(self) -> None:
        self._thresholds: dict[tuple[str, str, float], float] = {}

    @classmethod
    def fit(
        cls, trials: Iterable[Trial], schema: Schema, inputs: str, alike: Sequence[str] = ()
    ) -> Calibration:
        """The copies of the `alike` attributes share a curve, as each has too few held out."""
        cells = defaultdict[tuple[str, str], list[tuple[Hashable, Outcome]]](list)
        mistakes: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        novelties = [0.0]
        for prediction, reference, product, _ in trials:
            if prediction.evidence == "text":
                novelties.append(prediction.novelty)
            for name, estimate in prediction.estimates.items():
                if not (accepted := schema.answers(name, reference[name])):
                    continue
                is_path = name == schema.path_name and name not in schema.sets
                cell = [(c, choice_is_right(v, accepted, is_path)) for v, c in estimate.choices]
                context = context_of(prediction, name)
                cells[context, SHARED if context == COPIED and name in alike else name].append(
                    ((product, name), Outcome(cell, 1, estimate.support, accepted[0]))
                )
                if context in (inputs, COPIED) and cell and not cell[0][1]:
                    mistakes[name][accepted[0], estimate.choices[0][0]] += 1
        curves: dict[str, dict[str, Curve]] = defaultdict(dict)
        for (context, name), found in cells.items():
            sizes = Counter(product for product, _ in found)
            curves[context][name] = Curve.fit([o._replace(weight=1 / sizes[p]) for p, o in found])
        if shared := curves.get(COPIED, {}).get(SHARED):
            shared.names = list(alike)
        return cls(
            dict(curves),
            float(np.percentile(novelties, NOVELTY_PERCENTILE, method="higher")),
            {
                name: [[*pair, rows] for pair, rows in counts.most_common(CONFUSIONS)]
                for name, counts in mistakes.items()
            },
        )

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Calibration:
        curves = {
            context: {name: Curve(**curve) for name, curve in found.items()}
            for context, found in saved["curves"].items()
        }
        return cls(curves, saved["novelty_limit"], saved["confusions"])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def curve(self, context: str, name: str) -> Curve:
        found = self.curves.get(context, {})
        is_shared = SHARED in found and name in found[SHARED].names
        return found.get(SHARED if is_shared else name) or Curve(slope=UNCHECKED_SLOPE)

    def threshold(self, context: str, name: str, precision: float) -> float:
        """The lowest confidence that may be written, or infinity.

        Together the attributes reach `precision`, and none makes twice the errors that it allows.
        """
        if (key := (context, name, precision)) not in self._thresholds:
            pooled, own = (
                Curve.pooled(self.curves.get(context, {}).values()),
                self.curve(context, name),
            )
            usable = [i for i, t in enumerate(THRESHOLDS) if t >= min(MIN_CONFIDENCE, precision)]
            above = dropwhile(lambda i: pooled.precision(i, EXTRA_ERRORS) < precision, usable)
            least = max(2 * precision - 1, precision / 2)
            found = (THRESHOLDS[index] for index in above if own.precision(index) >= least)
            self._thresholds[key] = next(found, math.inf)
        return self._thresholds[key]

    def apply(self, prediction: Prediction) -> None:
        for name, estimate in prediction.estimates.items():
            estimate.context = context_of(prediction, name)
            is_own_kind = estimate.has_sibling or estimate.is_copied
            if not is_own_kind and self.curve(estimate.context, name).cells < MIN_CELLS:
                estimate.context = prediction.evidence
            if not estimate.choices:
                continue
            curve, raw = self.curve(estimate.context, name), estimate.choices[0][1]
            estimate.familiarity = curve.familiarity(estimate.support)
            estimate.choices = [(value, curve.scale(c)) for value, c in estimate.choices]
            # The alternatives share what is left, and none outranks the choice.
            first = estimate.choices[0][1]
            factor = (1 - first) / max(1 - raw, sum(x for _, x in estimate.alternatives), EXTREME)
            estimate.alternatives = [(v, min(first, x * factor)) for v, x in estimate.alternatives]
        if prediction.novelty > self.novelty_limit:
            prediction.problems[UNFAMILIAR] = "Its text is unlike that of the training products."
