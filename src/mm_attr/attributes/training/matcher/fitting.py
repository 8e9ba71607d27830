"""Fitting the matcher to what its encoders have read."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from mm_attr.attributes.configuration import INPUTS
from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.modeling.matcher.names import Names
from mm_attr.attributes.modeling.matcher.reading import Reading, views
from mm_attr.attributes.modeling.matcher.scorer import KERNELS, SIGNALS, ValueScorer
from mm_attr.attributes.training.matcher.ridge import fit_ridge
from mm_attr.attributes.training.matcher.weights import fit_weights, starting_weights
from mm_attr.encoders.weights import Tensors
from mm_attr.schema.chain import UNKNOWN

BATCH_ROWS = 128
MAX_WEIGHING_CELLS = 2_000_000  # rows times values; a few weights need no more
POPULARITY_ROUNDS, POPULARITY_FLOOR = 2, 1e-3
FAR_SHARE = 0.05  # of labelled products are further from the rest than a blank may be
SEES = {"both": KERNELS, "text": ("texts", "text profiles"), "image": ("photos", "photo profiles")}


def survey(names: Names, catalogue: Reading) -> None:
    """Note how the whole catalogue, labelled or not, scores on the names.

    A shop sells few kinds of things, so its other products tell which branches are likely.
    """
    batches = [catalogue[rows] for rows in torch.arange(len(catalogue)).split(BATCH_ROWS)]
    photo, text = torch.zeros(2, len(names.lengths))
    for signals in map(names, batches):
        photo += signals["photo"].sum(dim=0)
        text += (signals["title"] + signals["last"]).sum(dim=0) / 2
    photo, text = photo / catalogue.has_photo.sum(), text / catalogue.has_text.sum()
    names.keep(usual_photo=photo.nan_to_num(), usual_text=text.nan_to_num())
    weights = dict(zip(SIGNALS, starting_weights(names.attribute.is_path, 0), strict=True))
    names.keep(popularity=torch.zeros_like(photo))
    scores = torch.cat([sum(weights[n] * x for n, x in names(b).items()) for b in batches])  # type: ignore[misc]
    for _ in range(POPULARITY_ROUNDS):
        shares = (scores + weights["popularity"] * names.popularity).softmax(dim=1).mean(dim=0)
        names.keep(popularity=names.branch_share(shares, POPULARITY_FLOOR))


@dataclass
class Fitting:
    """`labelled` has a row for each of the matcher's `chains`, and `groups` ties variants."""

    matcher: Matcher
    labelled: Reading
    groups: Tensor
    ridges: list[Tensor] = field(default_factory=list)  # held out, `[kernels, labelled, seen]`

    def fit(self, catalogue: Reading) -> None:
        """`catalogue` starts with the labelled products."""
        for name, vectors in views(catalogue).items():
            self.matcher.examples[name].fit(vectors, len(self.labelled))  # type: ignore[operator]
        shared = self.matcher.shared_kernels(self.labelled)
        self.ridges = [self._fit_ridges(scorer, shared) for scorer in self.matcher.scorers]
        for scorer in self.matcher.scorers:
            labels = int((scorer.answers != UNKNOWN).sum())
            start = starting_weights(scorer.names.attribute.is_path, labels)
            scorer.keep(
                weights=start.repeat(len(INPUTS), 1), least_likeness=torch.zeros(len(INPUTS))
            )
        for inputs in INPUTS:
            self._weigh(inputs)

    def _fit_ridges(self, scorer: ValueScorer, shared: Tensors) -> Tensor:
        batches = torch.arange(len(self.labelled)).split(BATCH_ROWS)
        parts = [scorer.profile_views(scorer.names(self.labelled[rows])) for rows in batches]
        profiles = {view: torch.cat([part[view] for part in parts]) for view in parts[0]}
        for view, vectors in profiles.items():
            scorer.profiles[view].fit(vectors, len(vectors))  # type: ignore[operator]
        targets = (scorer.answers[:, None] == scorer.seen).float()
        kernels = scorer.kernels(shared, profiles)
        duals, held_out = zip(*(fit_ridge(k, targets, self.groups) for k in kernels), strict=True)
        scorer.keep(duals=torch.stack(duals))
        return torch.stack(held_out)

    def rows_with(self, inputs: str) -> Tensor:
        reading = self.labelled.only(inputs)
        usable = reading.has_text | reading.has_photo
        return (usable & (reading.evidence == INPUTS.index(inputs))).nonzero()[:, 0]

    def _others(self, rows: Tensor) -> Tensor:
        return (self.groups[rows, None] != self.groups).float()

    def _ridges(self, index: int, rows: Tensor, inputs: str) -> Tensor:
        sees = torch.tensor([kernel in SEES[inputs] for kernel in KERNELS])
        return self.ridges[index][:, rows] * sees[:, None, None]

    def decisions(self, index: int, rows: Tensor, inputs: str) -> tuple[Tensor, Tensor, Tensor]:
        """Return an attribute's held-out `[rows, values, signals]`, its mask and its answers."""
        matcher, scorer = self.matcher, self.matcher.scorers[index]
        reading, others = self.labelled[rows].only(inputs), self._others(rows)
        step = [p.attribute for p in matcher.schema.positions].index(scorer.names.attribute)
        earlier = matcher.chains[rows, :step].clamp(min=0)  # a blank agrees with no product
        signals = scorer.names(reading) | scorer.learnt(self._ridges(index, rows, inputs), others)
        signals["earlier"] = scorer.earlier(others, matcher.agreements(earlier))
        stacked = torch.stack(torch.broadcast_tensors(*map(signals.get, SIGNALS)), dim=2)
        possible, answers = scorer.possible(others), scorer.answers[rows]
        usable = possible.gather(1, answers[:, None])[:, 0]
        return stacked[usable], possible[usable], answers[usable]

    def _weigh(self, inputs: str) -> None:
        kind, usable = INPUTS.index(inputs), self.rows_with(inputs)
        shared = self.matcher.shared_kernels(self.labelled[usable].only(inputs))
        for index, scorer in enumerate(self.matcher.scorers):
            if not (known := scorer.answers[usable] != UNKNOWN).any():
                continue
            likeness = scorer.likeness(shared, self._others(usable))[known]
            scorer.least_likeness[kind] = likeness.quantile(FAR_SHARE)
            stride = 1 + int(known.sum()) * len(scorer.label_ids) // MAX_WEIGHING_CELLS
            decisions = self.decisions(index, usable[known][::stride], inputs)
            scorer.weights[kind] = fit_weights(*decisions, scorer.weights[kind])

    def held_out(self, inputs: str) -> Iterator[tuple[Tensor, Tensors]]:
        """Yield batches of rows, with the memory of a matcher that had not seen their groups."""
        for rows in filter(len, self.rows_with(inputs).split(BATCH_ROWS)):
            ridges = [self._ridges(index, rows, inputs) for index in range(len(self.ridges))]
            yield rows, self.matcher(self.labelled[rows].only(inputs), self._others(rows), ridges)


def note_answers(matcher: Matcher, chains: Tensor, listed: set[str]) -> None:
    """Give the matcher the labelled products' `[labelled, positions]` chains."""
    matcher.keep(chains=chains)
    for scorer in matcher.scorers:
        attribute = scorer.names.attribute
        steps = {i: p for i, p in enumerate(matcher.schema.positions) if p.attribute is attribute}
        ids = {value: id_ for p in steps.values() for value, id_ in p.label_ids.items()}
        label_ids = torch.tensor([ids[value] for value in attribute.values])
        place = torch.full((len(matcher.schema.labels),), UNKNOWN)
        place[label_ids] = torch.arange(len(label_ids))
        deepest = chains[:, list(steps)].clamp(min=0)  # a deeper node has a higher id
        answers = place[deepest.masked_fill(matcher.is_ending[deepest], 0).amax(dim=1)]
        scorer.keep(label_ids=label_ids, answers=answers, seen=answers[answers >= 0].unique())
        scorer.keep(listed=torch.full((len(label_ids),), attribute.name in listed))
