"""What held-out cells of one attribute showed."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

MIN_CONFIDENCE = 0.8
THRESHOLDS = (*(n / 10 for n in range(8)), *(n / 100 for n in range(80, 100)), 0.995, 0.998)
EXTREME = 1e-5
PRIOR_SLOPE, PRIOR_STRENGTH = 0.8, 1.0  # a handful of rows should barely move a confidence
MIN_CELLS, STEADYING_CELLS = 10, 300
SUPPORT_QUANTILES = 100
NEGLIGIBLE_SUPPORT = 0.02  # of the median; among near-identical products any gap would stand out
BANDS = 50  # of familiarity. The lowest one or two are never written.


class Outcome(NamedTuple):
    """A held-out cell. `choices` are deepest first, each as (raw confidence, is right).

    The cells of one product's variants share a `weight` of one.
    """

    choices: Sequence[tuple[float, bool]]
    weight: float = 1.0
    support: float | None = None
    label: str = ""


@dataclass
class Curve:
    """Platt scaling for one attribute in one context, and its held-out record.

    Attributes:
        written: How many of the `cells` reach each of `THRESHOLDS`.
        right: How many of those are right.
        expected: The sum of their confidences.
        supports: Evenly spaced quantiles of the support of the confident cells.
        commonest: The share of the cells that have the commonest label.
        names: The attributes that share it, if several do.
    """

    slope: float = 1.0
    intercept: float = 0.0
    cells: float = 0
    written: list[float] = field(default_factory=list)
    right: list[float] = field(default_factory=list)
    expected: list[float] = field(default_factory=list)
    supports: list[float] = field(default_factory=list)
    commonest: float | None = None
    names: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, cells: Sequence[Outcome]) -> Curve:
        rows = [
            (n, *choice, cell.weight) for n, cell in enumerate(cells) for choice in cell.choices
        ]
        owners, raw, right, weights = np.array(rows, dtype=float).reshape(-1, 4).T
        odds = logit(raw.clip(EXTREME, 1 - EXTREME))

        def loss(parameters: np.ndarray) -> float:
            slope, intercept = parameters
            scaled = slope * odds + intercept
            prior = PRIOR_STRENGTH * ((slope - PRIOR_SLOPE) ** 2 + intercept**2)
            return float(weights @ (np.logaddexp(0, scaled) - right * scaled) + prior)

        slope, intercept = minimize(loss, [1, 0], bounds=[(0.05, 5), (-10, 10)]).x.tolist()
        labels: Counter[str] = Counter()
        for cell in cells:
            labels[cell.label] += cell.weight  # type: ignore[assignment]
        curve = cls(slope, intercept, round(labels.total(), 3))
        curve.commonest = max(labels.values()) / labels.total()
        confidences = expit(slope * odds + intercept)
        for threshold in THRESHOLDS:
            reaching = np.flatnonzero(confidences >= threshold)
            firsts = reaching[np.unique(owners[reaching], return_index=True)[1]]
            for record, each in (
                (curve.written, 1),
                (curve.right, right[firsts]),
                (curve.expected, confidences[firsts]),
            ):
                record.append(round(float((weights[firsts] * each).sum()), 3))
        sure = (cells[int(n)].support for n in np.unique(owners[confidences >= MIN_CONFIDENCE]))
        if supports := [support for support in sure if support is not None]:
            shares = np.linspace(0, 1, min(len(supports), SUPPORT_QUANTILES) + 2)[1:-1]
            curve.supports = np.quantile(supports, shares, method="weibull").round(4).tolist()
        return curve

    @classmethod
    def pooled(cls, curves: Iterable[Curve]) -> Curve:
        usable = [curve for curve in curves if curve.cells >= MIN_CELLS]
        records = [[c.written, c.right, c.expected or c.right] for c in usable]
        written, right, expected = np.sum(records, axis=0).tolist() if usable else ([], [], [])
        return cls(1.0, 0.0, sum(curve.cells for curve in usable), written, right, expected)

    def scale(self, raw: float) -> float:
        raw = min(1 - EXTREME, max(EXTREME, raw))
        return 1 / (1 + math.exp(-self.slope * math.log(raw / (1 - raw)) - self.intercept))

    def familiarity(self, support: float | None) -> float:
        """The share of confident held-out cells that had less support."""
        if support is None or not self.supports:
            return 1.0
        count, least, median = (
            len(self.supports),
            self.supports[0],
            self.supports[len(self.supports) // 2],
        )
        # The fewer they were, the further a familiar cell may fall below the least of them.
        if support < least - (median - least) * (1 - count / SUPPORT_QUANTILES):
            return 0.0
        if count == SUPPORT_QUANTILES and support < self.supports[2 * count // BANDS]:
            return bisect_left(self.supports, support) / count
        below = bisect_left(self.supports, support + NEGLIGIBLE_SUPPORT * abs(median))
        return max((below + 0.5) / (count + 1), 2 / BANDS)

    def precision(self, index: int, extra_errors: float = 0) -> float:
        """The precision at `THRESHOLDS[index]`, with `extra_errors` more cells that are wrong.

        The confidences were fitted to all of the cells, so they steady a count of few.
        """
        if not (self.cells >= MIN_CELLS and (written := self.written[index])):
            return 0.0
        expected, cells = (self.expected or self.right)[index], written + STEADYING_CELLS
        share = (self.right[index] + STEADYING_CELLS * expected / written) / cells
        return share * written / (written + extra_errors)
