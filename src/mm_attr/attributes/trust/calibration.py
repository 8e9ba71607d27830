"""Confidences that mean what they say, and the thresholds that reach a precision."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import dropwhile
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from mm_attr.attributes.decoding.prediction import UNFAMILIAR, Prediction
from mm_attr.metrics.chains import Reference, choice_is_right
from mm_attr.schema.chain import Schema

DEFAULT_PRECISION = 0.95
MIN_CONFIDENCE = 0.8
THRESHOLDS = (*(n / 10 for n in range(8)), *(n / 100 for n in range(80, 100)), 0.995, 0.998)
EXTREME = 1e-5
UNCHECKED_SLOPE = 0.4  # with no labels, the names alone are far too sure of themselves
PRIOR_SLOPE = 0.8
PRIOR_STRENGTH = 1.0  # a handful of rows should barely move a confidence
EXTRA_ERRORS = 0.7  # as in conformal risk control: few cells can vouch for little
MIN_CELLS, STEADYING_CELLS = 10, 300
NOVELTY_PERCENTILE = 99
CONFUSIONS = 5


@dataclass
class Curve:
    """Platt scaling for one attribute and one kind of evidence, and its held-out record.

    Of `cells` held-out cells, `written[i]` reach `THRESHOLDS[i]`, of which `right[i]` are right.
    `expected[i]` is the sum of their confidences.
    """

    slope: float = 1.0
    intercept: float = 0.0
    cells: int = 0
    written: list[int] = field(default_factory=list)
    right: list[int] = field(default_factory=list)
    expected: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, cells: list[list[tuple[float, bool]]]) -> "Curve":
        """Each cell lists its choices, deepest first, as (raw confidence, is right)."""
        raw, right = np.array([choice for cell in cells for choice in cell]).reshape(-1, 2).T
        odds = logit(raw.clip(EXTREME, 1 - EXTREME))

        def loss(parameters: np.ndarray) -> float:
            slope, intercept = parameters
            scaled = slope * odds + intercept
            prior = PRIOR_STRENGTH * ((slope - PRIOR_SLOPE) ** 2 + intercept**2)
            return float((np.logaddexp(0, scaled) - right * scaled).sum() + prior)

        slope, intercept = minimize(loss, [1, 0], bounds=[(0.05, 5), (-10, 10)]).x.tolist()
        curve = cls(slope, intercept, len(cells))
        scaled = [[(curve.scale(raw), is_right) for raw, is_right in cell] for cell in cells]
        for threshold in THRESHOLDS:
            firsts = (
                next((each for each in cell if each[0] >= threshold), None) for cell in scaled
            )
            outcomes = [outcome for outcome in firsts if outcome]
            curve.written.append(len(outcomes))
            curve.right.append(sum(bool(is_right) for _, is_right in outcomes))
            curve.expected.append(round(sum(confidence for confidence, _ in outcomes), 3))
        return curve

    def scale(self, raw: float) -> float:
        raw = min(1 - EXTREME, max(EXTREME, raw))
        return 1 / (1 + math.exp(-self.slope * math.log(raw / (1 - raw)) - self.intercept))

    def precision(self, index: int, extra_errors: float = 0) -> float:
        """The precision at `THRESHOLDS[index]`, with `extra_errors` more cells that are wrong.

        The confidences were fitted to all of the cells, so they steady a count of few.
        """
        if not (self.cells >= MIN_CELLS and (written := self.written[index])):
            return 0.0
        expected, cells = (self.expected or self.right)[index], written + STEADYING_CELLS
        share = (self.right[index] + STEADYING_CELLS * expected / written) / cells
        return share * written / (written + extra_errors)

    @classmethod
    def pooled(cls, curves: Iterable["Curve"]) -> "Curve":
        usable = [curve for curve in curves if curve.cells >= MIN_CELLS]
        records = [[c.written, c.right, c.expected or c.right] for c in usable]
        written, right, expected = np.sum(records, axis=0).tolist() if usable else ([], [], [])
        return cls(1.0, 0.0, sum(curve.cells for curve in usable), written, right, expected)


@dataclass
class Calibration:
    """`curves` is by evidence and attribute. `confusions` lists [label, prediction, rows]."""

    curves: dict[str, dict[str, Curve]]
    novelty_limit: float
    confusions: dict[str, list[list[Any]]]

    def __post_init__(self) -> None:
        self._thresholds: dict[tuple[str, str, float], float] = {}

    @classmethod
    def fit(
        cls, held_out: Iterable[tuple[Prediction, Reference]], schema: Schema, inputs: str
    ) -> "Calibration":
        """Learn from uncalibrated predictions of rows that the model did not train on."""
        cells: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        mistakes: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        novelties = [0.0]
        for prediction, reference in held_out:
            if prediction.evidence == "text":
                novelties.append(prediction.novelty)
            for name, estimate in prediction.estimates.items():
                if not (accepted := schema.answers(name, reference[name])):
                    continue
                is_path = name == schema.path_name and name not in schema.sets
                cell = [(c, choice_is_right(v, accepted, is_path)) for v, c in estimate.choices]
                cells[prediction.evidence][name].append(cell)
                if prediction.evidence == inputs and cell and not cell[0][1]:
                    mistakes[name][accepted[0], estimate.choices[0][0]] += 1
        return cls(
            {kind: {n: Curve.fit(c) for n, c in found.items()} for kind, found in cells.items()},
            float(np.percentile(novelties, NOVELTY_PERCENTILE, method="higher")),
            {
                name: [[*pair, rows] for pair, rows in counts.most_common(CONFUSIONS)]
                for name, counts in mistakes.items()
            },
        )

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Calibration":
        curves = {
            evidence: {name: Curve(**curve) for name, curve in found.items()}
            for evidence, found in saved["curves"].items()
        }
        return cls(curves, saved["novelty_limit"], saved["confusions"])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def curve(self, evidence: str, name: str) -> Curve:
        return self.curves.get(evidence, {}).get(name) or Curve(slope=UNCHECKED_SLOPE)

    def threshold(self, evidence: str, name: str, precision: float) -> float:
        """The lowest confidence that may be written, or infinity.

        Together the attributes reach `precision`, and none makes twice the errors that it allows.
        """
        if (key := (evidence, name, precision)) not in self._thresholds:
            pooled, own = (
                Curve.pooled(self.curves.get(evidence, {}).values()),
                self.curve(evidence, name),
            )
            usable = [i for i, t in enumerate(THRESHOLDS) if t >= min(MIN_CONFIDENCE, precision)]
            above = dropwhile(
                lambda index: pooled.precision(index, EXTRA_ERRORS) < precision, usable
            )
            least = max(2 * precision - 1, precision / 2)
            found = (THRESHOLDS[index] for index in above if own.precision(index) >= least)
            self._thresholds[key] = next(found, math.inf)
        return self._thresholds[key]

    def apply(self, prediction: Prediction) -> None:
        for name, estimate in prediction.estimates.items():
            if not estimate.choices:
                continue
            curve, raw = self.curve(prediction.evidence, name), estimate.choices[0][1]
            estimate.choices = [(value, curve.scale(c)) for value, c in estimate.choices]
            # The alternatives share what is left.
            left = max(1 - raw, sum(share for _, share in estimate.alternatives), EXTREME)
            factor = (1 - estimate.choices[0][1]) / left
            estimate.alternatives = [(v, share * factor) for v, share in estimate.alternatives]
        if prediction.novelty > self.novelty_limit:
            prediction.problems[UNFAMILIAR] = "Its text is unlike that of the training products."


def sure_choices(
    prediction: Prediction, calibration: Calibration | None, precision: float
) -> dict[str, tuple[str, float]]:
    """Return the values, and their confidences, that may be written at this precision."""
    if precision and (calibration is None or UNFAMILIAR in prediction.problems):
        return {}
    chosen = {}
    for name, estimate in prediction.estimates.items():
        if precision and name in prediction.unvouched:
            continue
        needed = (
            calibration.threshold(prediction.evidence, name, precision)
            if calibration and precision
            else 0
        )
        if choice := next((choice for choice in estimate.choices if choice[1] >= needed), None):
            chosen[name] = choice
    for name, (parent, choices) in prediction.rests_on.items():
        if precision and chosen.get(parent, ("",))[0] not in choices:
            chosen.pop(name, None)
    return chosen
