"""Scoring one attribute's values, as a weighted sum of signals."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from mm_attr.attributes.modeling.matcher.names import Names, Signals
from mm_attr.attributes.modeling.matcher.reading import Examples, Fitted
from mm_attr.schema.chain import UNKNOWN, Attribute

KERNELS = ("photos", "texts", "both", "photo profiles", "text profiles")
SIGNALS = (
    *("photo", "title", "second", "last", "usual photo", "usual text", "popularity", "depth"),
    *("words in title", "letters in title", "words in text", "letters in text", "long mention"),
    *("count", "seen", "branch count", "branch", *KERNELS, "earlier"),
)
RIDGE_SCALE = 3.0
EARLIER_SMOOTHING = 3.0  # in products
IMPOSSIBLE = -200.0


class ValueScorer(Fitted):
    """`rows` is always `[batch, labelled]`: one where a product may learn from a labelled one.

    Attributes:
        label_ids: `[values]`, each value's id in the chain.
        listed: `[values]`, whether a value could be written with no label of it.
        answers: `[labelled]`, each labelled product's value, or `UNKNOWN`.
        seen: The values that some product has.
        duals: `[kernels, labelled, seen]`, the solutions of the kernel ridge regressions.
        weights: `[kinds of evidence, signals]`.
        least_likeness: `[kinds of evidence]`. The labels vouch for no product below it.
    """

    label_ids: Tensor
    listed: Tensor
    answers: Tensor
    seen: Tensor
    duals: Tensor
    weights: Tensor
    least_likeness: Tensor

    def __init__(self, attribute: Attribute, ngrams: int) -> None:
        super().__init__()
        self.names = Names(attribute, ngrams)
        self.profiles = nn.ModuleDict({"photo": Examples(), "text": Examples()})

    def profile_views(self, named: Signals) -> dict[str, Tensor]:
        """How a product scores on the seen names: a view of it that ignores other attributes."""
        text = ("title", "last", "letters in title", "letters in text", "words in text")
        found = {"photo": named["photo"], "text": torch.stack([named[n] for n in text]).sum(dim=0)}
        seen = {view: scores[:, self.seen] for view, scores in found.items()}
        return {view: x - x.mean(dim=1, keepdim=True) for view, x in seen.items()}

    def kernels(self, shared: Mapping[str, Tensor], profiles: Mapping[str, Tensor]) -> list[Tensor]:
        """Return `[batch, labelled]` for each of `KERNELS`."""
        own = [self.profiles[view](x) for view, x in profiles.items()]
        return [shared["photos"], shared["texts"], shared["both"], *own]

    def counts(self, rows: Tensor) -> Tensor:
        known = self.answers != UNKNOWN
        totals = rows.new_zeros(len(rows), len(self.label_ids))
        return totals.index_add_(1, self.answers[known], rows[:, known])

    def learnt(self, ridges: Tensor, rows: Tensor) -> Signals:
        """The signals that come from labels. `ridges` is `[kernels, batch, seen]`."""
        counts = self.counts(rows)
        spread = ridges.new_zeros(*ridges.shape[:2], counts.shape[1])
        spread[..., self.seen] = RIDGE_SCALE * ridges
        signals = dict(zip(KERNELS, spread, strict=True))
        under = self.names.with_descendants(signals["photos"] + signals["texts"])
        return signals | {
            "count": (counts + 0.5).log(),
            "seen": counts.clamp(max=1),
            "branch count": self.names.branch_share(counts, 0.5),
            "branch": self.names.with_ancestors(under) / RIDGE_SCALE,
        }

    def earlier(self, rows: Tensor, agrees: Iterable[Tensor]) -> Tensor:
        """How much likelier each value is among the products that share the earlier values.

        `agrees` has a `[batch, labelled]` mask for each earlier attribute.
        """
        counts = self.counts(rows) + 0.5
        usual = counts / counts.sum(dim=1, keepdim=True)
        lift = torch.zeros_like(usual)
        for sharing in agrees:
            among = self.counts(rows * sharing) + EARLIER_SMOOTHING * usual
            lift += (among / among.sum(dim=1, keepdim=True) / usual).log()
        return lift

    def possible(self, rows: Tensor) -> Tensor:
        """A value that only left-out products have would not have been known."""
        return self.listed | (self.names.with_descendants(self.counts(rows)) > 0)

    def forward(self, signals: Signals, evidence: Tensor, rows: Tensor) -> Tensor:
        """Return `[batch, values]` log-probabilities, before any earlier value is known."""
        weights = self.weights[evidence]
        terms = (weights[:, SIGNALS.index(name), None] * x for name, x in signals.items())
        scores = sum(terms, torch.zeros(())).log_softmax(dim=1).clamp(min=IMPOSSIBLE / 2)
        return scores.masked_fill(~self.possible(rows), IMPOSSIBLE)

    def likeness(self, shared: Mapping[str, Tensor], rows: Tensor) -> Tensor:
        """Return `[batch]`: how alike the nearest product with a label for this attribute is."""
        usable = shared["nearness"] * rows * (self.answers != UNKNOWN)
        return nn.functional.pad(usable, (0, 1)).amax(dim=1)
