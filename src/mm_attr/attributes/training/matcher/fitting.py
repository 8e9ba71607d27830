"""Fitting the matcher to what its encoders have read."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mm_attr.attributes.configuration import INPUTS
from mm_attr.attributes.modeling.matcher import likeness
from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.modeling.matcher.reading import Reading
from mm_attr.attributes.modeling.matcher.scorer import (
    KERNELS,
    MEMBER_SIGNALS,
    PROFILES,
    SIGNALS,
    ValueScorer,
    standing,
)
from mm_attr.attributes.training.matcher import weights
from mm_attr.attributes.training.matcher.ridge import fit_ridge
from mm_attr.encoders.weights import Tensors

BATCH_ROWS = 128
MAX_HELD_OUT = 2000  # for an attribute; a few weights and a calibration need no more
CANDIDATES = 40  # of a product's likeliest values set the weights
FAR_SHARE = 0.05  # of labelled products are further from the rest than a blank may be
SEES = {"both": KERNELS, "text": ("texts", "text profiles"), "image": ("photos", "photo profiles")}

Labels = Sequence[Mapping[str, Any]]


class Decisions(NamedTuple):
    """Held-out rows of one attribute: as `fit_choice` takes them, and their `likeness`."""

    signals: Tensor
    stands_for: Tensor
    answers: Tensor
    likeness: Tensor


def note_answers(matcher: Matcher, labels: Labels, listed: Collection[str]) -> None:
    """Give the matcher its labelled products' values."""
    schema = matcher.schema
    chains = torch.tensor(list(map(schema.encode, labels)), dtype=torch.long)
    matcher.keep(chains=chains.view(-1, len(schema.positions)))
    matcher.keep(blend=torch.tensor([0.0, 1.0]).repeat(len(INPUTS), len(schema.names), 1))
    for scorer, steps in zip(matcher.scorers, matcher.steps, strict=True):
        name, values = scorer.attribute.name, scorer.attribute.values
        ids = {value: id_ for p in schema.positions[steps] for value, id_ in p.label_ids.items()}
        place = {value: index for index, value in enumerate(values)}
        pairs = [
            (row, place[value])
            for row, cells in enumerate(labels)
            for value in schema.spellings(name, cells[name])[
                : None if scorer.attribute.is_set else 1
            ]
            if value in place
        ]
        rows, columns = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
        (known, rows), (seen, columns) = (x.unique(return_inverse=True) for x in (rows, columns))
        answers = torch.zeros(len(known), len(seen), dtype=torch.bool)
        answers[rows, columns] = True
        scorer.keep(label_ids=torch.tensor([ids[value] for value in values]))
        scorer.keep(known=known, seen=seen, answers=answers, listed=torch.tensor(name in listed))


@dataclass
class Fitting:
    """`labelled` has a row for each of the matcher's `chains`, and `groups` ties variants."""

    matcher: Matcher
    labelled: Reading
    groups: Tensor
    shared: Tensors = field(default_factory=dict)
    ridges: list[Tensor] = field(default_factory=list)  # held out, `[kernels, labelled, seen]`

    def fit(self, catalogue: Reading) -> None:
        """`catalogue` starts with the labelled products."""
        matcher, alike = self.matcher, {}
        parts = [matcher.views(catalogue[rows]) for rows in batches(torch.arange(len(catalogue)))]
        for name, examples in matcher.examples.items():
            assert isinstance(examples, likeness.Examples)
            examples.fit(torch.cat([part.pop(name) for part in parts]), len(self.labelled))
            alike[name] = examples()
        self.shared = likeness.shared_kernels(alike)
        del alike
        self._fit_ridges()
        for scorer in matcher.scorers:
            start = weights.starting_weights(scorer.attribute.is_path, len(scorer.known))
            scorer.keep(weights=start.repeat(len(INPUTS), 1))
            scorer.keep(member_weights=weights.STARTING_MEMBER_WEIGHTS.repeat(len(INPUTS), 1))
            scorer.keep(least_likeness=torch.zeros(len(INPUTS)))
        for inputs in INPUTS[::-1]:
            self._weigh(inputs)

    def _fit_ridges(self) -> None:
        """Attributes that the same products have share the inverse of each shared kernel."""
        scorers, together = self.matcher.scorers, defaultdict(list)
        solved: dict[ValueScorer, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for scorer in scorers:
            together[tuple(scorer.known.tolist())].append(scorer)
        for alike in together.values():
            known, sizes = alike[0].known, [len(scorer.seen) for scorer in alike]
            targets = torch.cat([scorer.answers for scorer in alike], dim=1).float()
            for name in likeness.SHARED_KERNELS:
                found = fit_ridge(self.shared[name][:, known], known, targets, self.groups)
                for scorer, *own in zip(alike, *(x.split(sizes, 1) for x in found), strict=True):
                    solved[scorer].append((own[0], own[1]))
        for scorer, views in zip(scorers, self._profile_views(), strict=True):
            for name, examples in scorer.profiles.items():
                assert isinstance(examples, likeness.Examples)
                examples.fit(views[name][scorer.known], len(scorer.known))
                towards = examples(views[name])
                towards[scorer.known] = examples()
                found = fit_ridge(towards, scorer.known, scorer.answers.float(), self.groups)
                solved[scorer].append(found)
            scorer.keep(duals=torch.stack([dual for dual, _ in solved[scorer]]))
        self.ridges = [torch.stack([each for _, each in solved[scorer]]) for scorer in scorers]

    def _profile_views(self) -> Iterator[Tensors]:
        parts = []
        for rows in torch.arange(len(self.labelled)).split(BATCH_ROWS):
            reading = self.labelled[rows]
            mentions = self.matcher.wording.mentions(reading)
            parts.append(
                [s.profile_views(s.names(reading, mentions)) for s in self.matcher.scorers]
            )
        for views in zip(*parts, strict=True):
            yield {name: torch.cat([each[name] for each in views]) for name in PROFILES}

    def rows_with(self, inputs: str, most: int | None = MAX_HELD_OUT) -> Tensor:
        """Return labelled rows that have these inputs, and for each attribute at most `most`."""
        text, photo = self.labelled.has_text, self.labelled.has_photo
        usable = {"both": text & photo, "text": text, "image": photo}[inputs]
        known = (scorer.known[usable[scorer.known]] for scorer in self.matcher.scorers)
        return torch.cat([rows[:: 1 + len(rows) // most if most else 1] for rows in known]).unique()

    def _left_out(self, rows: Tensor, inputs: str) -> tuple[Reading, Tensor, Tensor, list[Tensor]]:
        """Return the arguments of `Matcher.match`, as if it had not seen these rows' groups."""
        reading = self.labelled[rows].only(inputs)
        others = (self.groups[rows, None] != self.groups).float()
        near = likeness.nearness({n: self.shared[n][rows] for n in ("photos", "texts")}, reading)
        sees = torch.tensor([kernel in SEES[inputs] for kernel in KERNELS])[:, None, None]
        return reading, others, near, [ridges[:, rows] * sees for ridges in self.ridges]

    def decisions(self, inputs: str) -> dict[ValueScorer, Decisions]:
        matcher, parts = self.matcher, defaultdict(list)
        for rows in batches(self.rows_with(inputs)):
            reading, others, near, ridges = self._left_out(rows, inputs)
            own = torch.zeros_like(others).scatter_(1, rows[:, None], 1)
            chains = matcher.chains[rows].clamp(min=0)  # a blank agrees with no product
            for scorer, signals, scores in matcher.signals(reading, others, near, ridges):
                signals["earlier"] = matcher.earlier(matcher.scorers.index(scorer), others, chains)
                possible, answers = scorer.possible(others), scorer.counts(own) > 0
                has = answers.any(dim=1)
                best, stands_for = weights.candidates(scores + 1000 * answers, CANDIDATES)
                picked = [
                    signals[name].expand_as(scores).gather(1, best) if name in signals else best * 0
                    for name in SIGNALS
                ]
                masks = stands_for * possible.gather(1, best), (answers & possible).gather(1, best)
                found = torch.stack(picked, dim=2), *masks, scorer.likeness(near, others)
                parts[scorer].append([each[has] for each in found])
        return {s: Decisions(*map(torch.cat, zip(*p, strict=True))) for s, p in parts.items()}

    def _weigh(self, inputs: str) -> None:
        kind, found = INPUTS.index(inputs), self.decisions(inputs)
        for scorer in self.matcher.scorers:
            if scorer not in found or not len(found[scorer].answers):
                if inputs == "both":  # what the labels taught about the text still holds
                    scorer.weights[kind] = scorer.weights[INPUTS.index("text")]
                continue
            scorer.least_likeness[kind] = found[scorer].likeness.quantile(FAR_SHARE)
            usable = found[scorer].answers.any(dim=1)
            signals, stands_for, answers, _ = (each[usable] for each in found[scorer])
            fitted = weights.fit_choice(signals, stands_for, answers, scorer.weights[kind].clone())
            scorer.weights[kind] = fitted
            if scorer.attribute.is_set:
                own = signals[..., [SIGNALS.index(name) for name in MEMBER_SIGNALS]]
                placed = standing((signals @ fitted).masked_fill(stands_for == 0, -1e3))
                features = torch.cat([own, placed], dim=2)
                scorer.member_weights[kind] = weights.fit_members(features, stands_for, answers)

    def held_out(
        self, inputs: str, most: int | None = MAX_HELD_OUT
    ) -> Iterator[tuple[Tensor, Tensors]]:
        """Yield batches of rows, with the match of a matcher that had not seen their groups."""
        for rows in batches(self.rows_with(inputs, most)):
            yield rows, self.matcher.match(*self._left_out(rows, inputs))


def batches(rows: Tensor) -> list[Tensor]:
    return list(filter(len, rows.split(BATCH_ROWS)))
