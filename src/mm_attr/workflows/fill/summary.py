"""What a fill did, in a shopkeeper's words."""

import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.trust import policy as reasons
from mm_attr.attributes.trust.curves import THRESHOLDS
from mm_attr.attributes.trust.policy import Decision, Policy
from mm_attr.catalogue.shops.metafields import short_name
from mm_attr.metrics.chains import wilson_interval
from mm_attr.metrics.tables import markdown_table
from mm_attr.schema.problems import Problems

LOWER_BY = 0.1
SUGGESTED_PRODUCTS = 3
WANTS_LABELS = (reasons.UNLIKE, reasons.NO_LABELS, reasons.FEW_LABELS)


@dataclass
class FillSummary:
    """`blank` and `filled` count cells by attribute, and `left` counts the others by reason."""

    review: Path
    precision: float
    problems: Problems
    products: int = 0
    inapplicable: int = 0
    blank: Counter[str] = field(default_factory=Counter)
    filled: Counter[str] = field(default_factory=Counter)
    left: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    contexts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    notes: list[str] = field(default_factory=list)
    table: str = ""
    serve_options: list[str] = field(default_factory=list)
    _confidence: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _to_label: list[tuple[int, str]] = field(default_factory=list)

    @property
    def filled_cells(self) -> int:
        return self.filled.total()

    @property
    def review_cells(self) -> int:
        return self.blank.total() - self.filled.total()

    def count(self, product: str, prediction: Prediction, decision: Decision) -> None:
        for name, estimate in prediction.estimates.items():
            self.contexts[name][estimate.context] += 1
        self.inapplicable += len(prediction.inapplicable)
        self.blank.update([*decision.sure, *decision.left])
        for name, (_, confidence) in decision.sure.items():
            self.filled[name] += 1
            self._confidence[name] += confidence
        for name, reason in decision.left.items():
            self.left[name][reason] += 1
        # Those with the most to teach, and by their hash a fair draw from each corner.
        if wanting := sum(reason in WANTS_LABELS for reason in decision.left.values()):
            rank = crc32(product.encode()) // wanting**2
            self._to_label = sorted([*self._to_label, (rank, product)])[:SUGGESTED_PRODUCTS]

    def usual_context(self, name: str) -> str:
        """The kind of held-out cells that judged most of an attribute's blanks."""
        return max(self.contexts[name], key=self.contexts[name].__getitem__, default="")

    def explain(self, policy: Policy) -> None:
        """Make the table and the notes, once every cell is counted."""
        lower = round(max(0, self.precision - LOWER_BY), 2)
        then, now = Policy(policy.calibration, lower, policy.blanks).counts(), policy.counts()
        header = ["Attribute", "Filled", "Expected right", "Commonest value"]
        rows = [
            [
                short_name(name),
                f"{self.filled[name]:,} of {self.blank[name]:,}",
                *self._expected(name, policy),
                f"+{min(self.left[name].total(), max(0, then[name] - now[name])):,}",
                "; ".join(f"{count:,} {reason}" for reason, count in self.left[name].most_common()),
            ]
            for name in self.blank
        ]
        self.table = (
            markdown_table([*header, f"At --precision {lower:g}", "Left because"], rows)
            if rows
            else ""
        )
        if self.inapplicable:
            self.notes.append(
                f"{self.inapplicable:,} blanks do not apply to their products, and were left alone."
            )
        if self._to_label and not self.filled_cells:
            self.notes.append(
                f"Nothing here can vouch that {self.precision:.0%} of the guesses are right, so "
                "they are all in the review. Label more products (30 is a start), or write every "
                "guess, right or wrong, with --precision 0."
            )
        if self._to_label:
            self.notes.append(
                f"Good products to label next: {', '.join(id_ for _, id_ in self._to_label)}."
            )

    def _expected(self, name: str, policy: Policy) -> tuple[str, str]:
        """The interval is as wide as the held-out cells are few."""
        evidence = self.usual_context(name)
        curve = policy.calibration and policy.calibration.curve(evidence, name)
        commonest = f"{curve.commonest:.0%}" if curve and curve.commonest else ""
        if not self.filled[name]:
            return "", commonest
        if not (curve and curve.cells):
            return "unknown", commonest
        share, needed = self._confidence[name] / self.filled[name], policy.threshold(evidence, name)
        cells = curve.written[THRESHOLDS.index(needed)] if needed in THRESHOLDS else curve.cells
        low, high = wilson_interval(share, max(1, round(cells)))
        return f"{min(share, 0.99):.0%} ({low:.0%} to {high:.0%})", commonest

    def __str__(self) -> str:
        counts = (
            f"{self.products:,} products: filled {self.filled_cells:,} cells, left "
            f"{self.review_cells:,} for review in {self.review}. Problems: {self.problems}."
        )
        serve = shlex.join(["mm-attr", "serve", "--review", str(self.review), *self.serve_options])
        following = [f"Next, settle the rest. A later fill learns from your decisions.\n  {serve}"]
        lines = "\n".join(self.notes + following * bool(self.review_cells))
        return "\n\n".join(filter(None, [counts, self.table, lines]))
