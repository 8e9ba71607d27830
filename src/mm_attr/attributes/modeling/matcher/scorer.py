"""Scoring one attribute's values, as a weighted sum of signals."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_attr.attributes.modeling.matcher.likeness import SHARED_KERNELS, Examples, Near
from mm_attr.attributes.modeling.matcher.names import PARTS, USUAL_PARTS, Names, Signals
from mm_attr.attributes.modeling.matcher.reading import Fitted
from mm_attr.schema.chain import Attribute

PROFILES = ("photo profiles", "text profiles")
KERNELS = (*SHARED_KERNELS, *PROFILES)
KERNEL_OF_EVIDENCE = ("both", "texts", "photos")  # in the order of `INPUTS`
SIGNALS = (
    *("photo", *PARTS, "usual photo", *USUAL_PARTS, "popularity", "overlap"),
    *(f"{kind} in {zone}" for kind in ("words", "letters") for zone in ("head", "opening", "text")),
    *(
        "long mention",
        "plainness",
        "depth",
        "branch size",
        "path's meaning",
        "path in head",
        "path in text",
    ),
    *(
        "count",
        "seen",
        "branch count",
        "branch",
        "nearest",
        "siblings",
        *KERNELS,
        "later",
        "earlier",
    ),
)
# Whether a value belongs to a set rests on its place among the values, and on these.
MEMBER_SIGNALS = ("words in head", "words in text", "count", "siblings", *KERNELS)
RIDGE_SCALE, NEAREST_SCALE = 3.0, 8.0
SMOOTHING = 3.0  # in products
IMPOSSIBLE = -200.0
MOST_ODDS = 8.0


class ValueScorer(Fitted):
    """`rows` is always `[batch, labelled]`: one where a product may learn from a labelled one.

    Attributes:
        label_ids: `[values]`, each value's id in the chain.
        listed: Whether a value can be written with no label of it.
        known: The labelled products that have a label for this attribute.
        seen: The values that some product has.
        answers: `[known, seen]`, a mask of each product's values.
        duals: `[kernels, known, seen]`, the solutions of the kernel ridge regressions.
        weights: `[kinds of evidence, signals]`, as `member_weights` is for a set's members.
        sibling_odds: How much likelier variants are to agree than other products, as a logarithm.
        label_chances: `[known]`, the chance of each product's own label, had it been held out.
    """

    label_ids: Tensor
    listed: Tensor
    known: Tensor
    seen: Tensor
    answers: Tensor
    duals: Tensor
    weights: Tensor
    member_weights: Tensor
    label_chances: Tensor
    sibling_odds: Tensor

    def __init__(self, attribute: Attribute) -> None:
        super().__init__()
        self.attribute, self.names = attribute, Names(attribute)
        self.profiles = nn.ModuleDict({name: Examples() for name in PROFILES})

    def profile_views(self, named: Signals) -> Signals:
        """How a product scores on the seen names: a view of it that ignores other attributes."""
        text = ("title", "last", "letters in head", "letters in opening", "words in text")
        found = (
            named["photo"][:, self.seen],
            torch.stack([named[n][:, self.seen] for n in text]).sum(0),
        )
        # The column of zeros keeps the view from being empty where nothing is labelled.
        centred = (functional.pad(x - x.mean(dim=1, keepdim=True), (0, 1)) for x in found)
        return dict(zip(PROFILES, centred, strict=True))

    def ridges(self, shared: Mapping[str, Tensor], named: Signals) -> Tensor:
        """Return `[kernels, batch, seen]`."""
        kernels = [shared[name][:, self.known] for name in SHARED_KERNELS]
        kernels += [self.profiles[name](x) for name, x in self.profile_views(named).items()]
        return torch.stack(kernels) @ self.duals

    def _spread(self, seen: Tensor) -> Tensor:
        """Widen the last dimension from the seen values to all of them."""
        spread = seen.new_zeros(*seen.shape[:-1], len(self.label_ids))
        return spread.index_copy_(-1, self.seen, seen)

    def counts(self, rows: Tensor) -> Tensor:
        own = rows if len(self.known) == rows.shape[1] else rows.index_select(1, self.known)
        return self._spread(own @ self.answers.float())

    def learnt(self, ridges: Tensor, rows: Tensor, alike: Near) -> Signals:
        """The signals that come from labels."""
        counts, (products, values) = self.counts(rows), self.answers.nonzero(as_tuple=True)
        near = (alike.likeness * rows)[:, self.known[products]]
        nearest = near.new_zeros(len(rows), len(self.seen))
        nearest.scatter_reduce_(1, values.expand_as(near), near, "amax")
        signals = dict(zip(KERNELS, self._spread(RIDGE_SCALE * ridges), strict=True))
        signals |= {"count": (counts + 0.5).log(), "seen": counts.clamp(max=1)}
        signals["nearest"] = self._spread(NEAREST_SCALE * nearest)
        siblings = self.counts(rows * alike.is_sibling)
        signals["siblings"] = (
            self.sibling_odds * siblings / siblings.amax(1, keepdim=True).clamp(min=1)
        )
        if self.attribute.is_path:
            under = self.names.with_descendants(signals["photos"] + signals["texts"])
            signals["branch"] = self.names.along_path(under)
            signals["branch count"] = self.names.branch_share(counts, 0.5)
        return signals

    def lift(self, rows: Tensor, agreements: Iterable[Tensor]) -> Tensor:
        """How much likelier each value is among the products that agree on other attributes.

        `agreements` has `[batch, labelled]` weights for each of those attributes.
        """
        counts = self.counts(rows) + 0.5
        usual = counts / counts.sum(dim=1, keepdim=True)
        lift = torch.zeros_like(usual)
        for agrees in agreements:
            among = self.counts(rows * agrees) + SMOOTHING * usual
            lift += (among / among.sum(dim=1, keepdim=True) / usual).log()
        return lift

    def agreement(self, scores: Tensor, rows: Tensor) -> Tensor:
        """Return `[batch, labelled]`: the chance of sharing each labelled product's value."""
        chances = scores.exp()[:, self.seen] @ self.answers.float().T
        return torch.zeros_like(rows).index_copy_(1, self.known, chances)

    def possible(self, rows: Tensor) -> Tensor:
        """A value that only left-out products have would not have been known."""
        return self.listed | (self.names.with_descendants(self.counts(rows)) > 0)

    def forward(self, signals: Signals, evidence: Tensor, rows: Tensor) -> Tensor:
        """Return `[batch, values]` log-probabilities, before any earlier value is known."""
        weights, possible = self.weights[evidence], self.possible(rows)
        scores = torch.zeros_like(possible, dtype=weights.dtype)
        for name, signal in signals.items():
            scores.addcmul_(weights[:, SIGNALS.index(name), None], signal)
        scores = scores.masked_fill(~possible, -1e4).log_softmax(dim=1)
        return scores.clamp(min=IMPOSSIBLE / 2).masked_fill(~possible, IMPOSSIBLE)

    def support(
        self, signals: Signals, scores: Tensor, evidence: Tensor, likeness: Tensor
    ) -> Tensor:
        """Return `[batch]`, which is low where the right value may be none of the known ones.

        The ridges then give little to the best value or to any, the text does not name it, and no
        labelled product is near.
        """
        rows, best = torch.arange(len(scores)), scores.argmax(dim=1)
        ridge = torch.stack([signals[name] for name in KERNEL_OF_EVIDENCE])[evidence, rows]
        nearest = NEAREST_SCALE * functional.pad(likeness[:, self.known], (0, 1)).amax(dim=1)
        return ridge[rows, best] + (ridge.sum(dim=1) + nearest + signals["overlap"][rows, best]) / 2

    def label_chance(self, is_same: Tensor) -> Tensor:
        """Return `[batch]`: that of the labelled product which each one is, or else one."""
        chances = self.label_chances * is_same[:, self.known]
        return (
            functional.pad(chances, (0, 1)).amax(dim=1).where(is_same[:, self.known].any(dim=1), 1)
        )


def standing(scores: Tensor) -> Tensor:
    """Return `[batch, values, 3]`: each value's odds, its gap to the best one, and a one."""
    logs = scores.log_softmax(dim=1)
    odds = logs - (1 - logs.exp()).clamp(min=1e-6).log()
    gaps = logs - logs.amax(dim=1, keepdim=True)
    return torch.stack([odds.clamp(max=MOST_ODDS), gaps, torch.ones_like(logs)], dim=2)
