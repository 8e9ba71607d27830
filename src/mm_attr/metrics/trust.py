"""How far confidences, and the cells written by them, can be trusted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

BINS = 15


def calibration_error(outcomes: Sequence[tuple[float, bool]]) -> float:
    """The gap between confidence and accuracy in equal-width bins, weighted by their cells."""
    gaps = [0.0] * BINS
    for confidence, is_right in outcomes:
        gaps[min(BINS - 1, int(confidence * BINS))] += confidence - is_right
    return sum(map(abs, gaps)) / max(1, len(outcomes))


def score_filling(cells: Counter[str], written: Mapping[str, Sequence[bool]]) -> dict[str, Any]:
    """Coverage and precision, from each attribute's cells and whether each written one is right."""
    return {
        "coverage": sum(map(len, written.values())) / cells.total(),
        "attribute_coverage": {name: len(written[name]) / cells[name] for name in cells},
        "attribute_precision": {n: fmean(written[n]) if written[n] else None for n in cells},
    }
