"""The counts that sum up a fill."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from mm_attr.attributes.decoding.prediction import UNFAMILIAR
from mm_attr.attributes.trust.calibration import Calibration
from mm_attr.schema.problems import Problems


@dataclass
class FillSummary:
    """`blank` and `filled` count cells by attribute."""

    review: Path
    precision: float
    problems: Problems
    products: int = 0
    blank: Counter[str] = field(default_factory=Counter)
    filled: Counter[str] = field(default_factory=Counter)
    evidence: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    @property
    def filled_cells(self) -> int:
        return self.filled.total()

    @property
    def review_cells(self) -> int:
        return self.blank.total() - self.filled.total()

    def explain_unfilled(self, calibration: Calibration | None) -> None:
        """Add a note for each attribute that had blanks and got nothing."""
        if not calibration or not self.precision or not self.evidence:
            return
        ((evidence, _),) = self.evidence.most_common(1)
        for name in (name for name in self.blank if not self.filled[name]):
            curve = calibration.curve(evidence, name)
            if (needed := calibration.threshold(evidence, name, self.precision)) == math.inf:
                reason = (
                    f"its {curve.cells:,} held-out labels do not show {self.precision:.0%} "
                    "precision at any confidence. Label more rows, or lower --precision"
                )
            else:
                reason = f"no usable product reached the confidence of {needed:.0%} that it needs"
                if self.problems.counts[UNFAMILIAR]:
                    reason += ", and those unlike the training products are never filled"
            self.notes.append(f"Nothing was filled for {name}: {reason}.")

    def __str__(self) -> str:
        counts = (
            f"{self.products:,} products: filled {self.filled_cells:,} cells, left "
            f"{self.review_cells:,} for review in {self.review}. Problems: {self.problems}."
        )
        return "\n".join([counts, *self.notes])
