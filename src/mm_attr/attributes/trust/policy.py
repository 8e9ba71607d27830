"""Which cells may be written, by what held-out cells showed and what a file's blanks are like."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mm_attr.attributes.decoding.marginals import Estimate
from mm_attr.attributes.decoding.prediction import UNFAMILIAR, Prediction
from mm_attr.attributes.trust.calibration import Calibration
from mm_attr.attributes.trust.curves import BANDS, MIN_CELLS, MIN_CONFIDENCE, THRESHOLDS

# Why a cell was left
UNSURE, UNLIKE, NO_GUESS = "not sure enough", "unlike the labelled products", "no guess"
NO_LABELS, FEW_LABELS = "no labels", "too few labels to vouch for it"
ONLY_VARIANT = "labelled variants may differ"
UNSURE_CATEGORY = "its category is not sure"

SHIFT_Z = 1.5  # standard errors, by which the blanks must be less familiar than held-out cells
MIN_STRANGERS = 5  # fewer are no sign of anything
CROWDED = 1.5  # times as many blanks in a band as there should be


class Kind(NamedTuple):
    """All that decides a cell. `steps` places each choice's confidence among `THRESHOLDS`."""

    context: str
    name: str
    band: int
    steps: tuple[int, ...]


class Decision(NamedTuple):
    """The values to write with their confidences, and why each other cell is left."""

    sure: dict[str, tuple[str, float]]
    left: dict[str, str]


def tally(predictions: Iterable[Prediction]) -> Counter[Kind]:
    """Count a file's cells by kind. The order of its products does not matter."""
    return Counter(
        Kind(
            e.context, name, _band(e), tuple(bisect_right(THRESHOLDS, c) - 1 for _, c in e.choices)
        )
        for prediction in predictions
        for name, e in prediction.estimates.items()
        if e.choices and not _barred(prediction, name)
    )


def _band(estimate: Estimate) -> int:
    return int(estimate.familiarity * BANDS)


def _barred(prediction: Prediction, name: str) -> str | None:
    return UNLIKE if UNFAMILIAR in prediction.problems else prediction.unvouched.get(name)


class Policy:
    """Without the `blanks` of a file, it takes them to be like the held-out cells."""

    def __init__(
        self, calibration: Calibration | None, precision: float, blanks: Counter[Kind] | None = None
    ) -> None:
        self.calibration, self.precision, self.blanks = calibration, precision, blanks or Counter()
        self._cuts, self._floor = dict(self._shifts()), 0.0
        # A few doubtful cells may be written among many sure ones, but not among their like.
        for floor in (t for t in THRESHOLDS if t >= min(MIN_CONFIDENCE, precision)):
            self._floor = floor
            if sum(count * (chance - precision) for _, chance, count in self._written()) >= 0:
                break

    def _shifts(self) -> Iterator[tuple[tuple[str, str], int]]:
        """Yield the least band to write, wherever unfamiliar blanks are too many to be chance.

        They are a corner of the shop, or have a value, that the labels do not cover.
        """
        bands = defaultdict[tuple[str, str], Counter[int]](Counter)
        for kind, count in self.blanks.items():
            if THRESHOLDS[max(kind.steps)] >= MIN_CONFIDENCE:
                bands[kind.context, kind.name][kind.band] += count
        for key, counts in bands.items():
            curve = self.calibration and self.calibration.curve(*key)
            if not (curve and curve.supports):
                continue
            held_out, blanks = curve.written[THRESHOLDS.index(MIN_CONFIDENCE)], counts.total()
            shares = {
                cut: sum(n for band, n in counts.items() if band < cut) / blanks
                for cut in range(1, BANDS // 2 + 1)
            }
            odd = ((cut, share) for cut, share in shares.items() if share * blanks >= MIN_STRANGERS)
            if any(_z(share, blanks, cut / BANDS, held_out) >= SHIFT_Z for cut, share in odd):
                usual = 2 * (1 - shares[BANDS // 2]) / BANDS  # a band's share, in the upper half
                yield key, max(shares, key=lambda cut: shares[cut] - CROWDED * usual * cut)

    def threshold(self, context: str, name: str) -> float:
        if not self.precision:
            return 0.0
        if not self.calibration:
            return math.inf
        needed = self.calibration.threshold(context, name, self.precision)
        if (context, name) in self._cuts and needed < 1:  # some strangers look familiar
            needed = THRESHOLDS[bisect_right(THRESHOLDS, (1 + 2 * needed) / 3) - 1]
        return max(needed, self._floor)

    def _is_familiar(self, context: str, name: str, band: int) -> bool:
        least = 1 if context.startswith("both") else 2  # one input tells strangers less well
        return not self.precision or band >= max(least, self._cuts.get((context, name), 0))

    def _written(self) -> Iterator[tuple[str, float, int]]:
        """Yield the attribute, the confidence and the count of each kind that it would write."""
        for (context, name, band, steps), count in self.blanks.items():
            needed = self.threshold(context, name)
            step = next((step for step in steps if THRESHOLDS[step] >= needed), None)
            if step is not None and self._is_familiar(context, name, band):
                yield name, (THRESHOLDS[step] + [*THRESHOLDS, 1][step + 1]) / 2, count

    def counts(self) -> Counter[str]:
        """About how many of the blanks it writes, by attribute."""
        counts: Counter[str] = Counter()
        for name, _, count in self._written():
            counts[name] += count
        return counts

    def decide(self, prediction: Prediction) -> Decision:
        sure, left = decision = Decision({}, {})
        for name, estimate in prediction.estimates.items():
            needed = self.threshold(estimate.context, name)
            if estimate.is_new:  # the easy cells of known values say nothing for it
                needed = max(needed, self.precision)
            choice = next((choice for choice in estimate.choices if choice[1] >= needed), None)
            if self.precision and (reason := self._objection(prediction, name, bool(choice))):
                left[name] = reason
            elif choice:
                sure[name] = choice
        for name, (parent, choices) in prediction.rests_on.items():
            if self.precision and name in sure and sure.get(parent, ("",))[0] not in choices:
                del sure[name]
                left[name] = UNSURE_CATEGORY
        return decision

    def _objection(self, prediction: Prediction, name: str, is_sure: bool) -> str | None:
        estimate = prediction.estimates[name]
        labels = self.calibration.curve(estimate.context, name).cells if self.calibration else 0
        if labels < MIN_CELLS:
            return ONLY_VARIANT if estimate.has_sibling else FEW_LABELS if labels else NO_LABELS
        if reason := _barred(prediction, name):
            return reason
        if not self._is_familiar(estimate.context, name, _band(estimate)):
            return UNLIKE if is_sure or not _band(estimate) else UNSURE
        seems_sure = any(confidence >= self.precision for _, confidence in estimate.choices)
        if seems_sure and self.threshold(estimate.context, name) == math.inf:
            return ONLY_VARIANT if estimate.has_sibling else FEW_LABELS
        return None if is_sure else UNSURE


def _z(share: float, count: float, other_share: float, other_count: float) -> float:
    """How many standard errors one share lies above another."""
    both = (share * count + other_share * other_count) / (count + other_count)
    return (share - other_share) / math.sqrt(both * (1 - both) * (1 / count + 1 / other_count))
