"""The counts that sum up a fill."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from mm_attr.attributes.trust.calibration import MIN_CELLS, Calibration
from mm_attr.catalogue.shops.metafields import short_name
from mm_attr.schema.problems import Problems


@dataclass
class FillSummary:
    """`blank` and `filled` count cells by attribute."""

    review: Path
    precision: float
    problems: Problems
    products: int = 0
    inapplicable: int = 0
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
        """Add notes on the attributes that had blanks and got nothing, and on how to go on."""
        if self.inapplicable:
            self.notes.append(
                f"{self.inapplicable:,} blanks do not apply to their products, and were left alone."
            )
        if not calibration or not self.precision or not self.evidence:
            return
        ((evidence, _),) = self.evidence.most_common(1)
        reasons = defaultdict(list)
        for name in (name for name in self.blank if not self.filled[name]):
            reasons[self._reason(calibration, evidence, name)].append(short_name(name))
        for reason, names in reasons.items():
            self.notes.append(f"Nothing was filled for {', '.join(names)}: {reason}.")
        if reasons:
            self.notes.append(
                f"The review has a best guess for each cell. Settle some with "
                f"`mm-attr serve --review {self.review}`, merge, and fill that file: "
                "30 labelled products are a good start. "
                "Or write every guess, right or wrong, with --precision 0."
            )

    def _reason(self, calibration: Calibration, evidence: str, name: str) -> str:
        if not (labels := calibration.curve(evidence, name).cells):
            return "with no labels, nothing can vouch for a guess"
        if calibration.threshold(evidence, name, self.precision) == math.inf:
            too_few = (
                "too few products are labelled to" if labels < MIN_CELLS else "the labels do not"
            )
            return f"{too_few} show that {self.precision:.0%} of the guesses would be right"
        return "no blank was sure enough, and like enough to the labelled products"

    def __str__(self) -> str:
        counts = (
            f"{self.products:,} products: filled {self.filled_cells:,} cells, left "
            f"{self.review_cells:,} for review in {self.review}. Problems: {self.problems}."
        )
        return "\n".join([counts, *self.notes])
