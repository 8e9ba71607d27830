"""Fitting the matcher to what its encoders have read."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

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
from mm_attr.attributes.training.matcher.ridge import Ridge, families, fit_ridge
from mm_attr.encoders.weights import Tensors

BATCH_ROWS = 128
MAX_HELD_OUT = 2000  # for an attribute; a few weights and a calibration need no more
CANDIDATES = 40  # of a product's likeliest values set the weights
IMAGINED_PAIRS = 4
MIN_DOUBTED_LABELS = 3  # a rarer value is unlikely wherever it stands
SEES = {"both": KERNELS, "text": ("texts", "text profiles"), "image": ("photos", "photo profiles")}

Labels = Sequence[Mapping[str, Any]]


class Decisions(NamedTuple):
    """Held-out rows of one attribute: as `fit_choice` takes them, and which `rows` they are."""

    signals: Tensor
    stands_for: Tensor
    answers: Tensor
    rows: Tensor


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
    ridges: list[Ridge] = field(default_factory=list)  # by attribute, stacked over the kernels
    tied: Tensor = field(init=False)  # `[labelled, labelled]`, what each row may not learn from

    @property
    def families(self) -> Tensor:
        """Number each row by the first of its variants."""
        return self.tied.byte().argmax(dim=1) if len(self.tied) else self.groups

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
        self.tied = self.groups[:, None] == self.groups
        self.tied |= self.shared["wording"] | self.shared["subject"]
        self._fit_ridges()
        for scorer in matcher.scorers:
            start = weights.starting_weights(scorer.attribute.is_path, len(scorer.known))
            scorer.keep(weights=start.repeat(len(INPUTS), 1))
            scorer.keep(member_weights=weights.STARTING_MEMBER_WEIGHTS.repeat(len(INPUTS), 1))
            scorer.keep(sibling_odds=self._sibling_odds(scorer))
            scorer.keep(label_chances=torch.ones(len(scorer.known)))
        for inputs in INPUTS[::-1]:
            self._weigh(inputs)

    def _sibling_odds(self, scorer: ValueScorer) -> Tensor:
        """A few imagined pairs that agree only by chance keep it near zero where there are none."""
        answers, is_sibling = (
            scorer.answers.float(),
            self.shared["wording"] | self.shared["subject"],
        )
        siblings = is_sibling[scorer.known][:, scorer.known].fill_diagonal_(False).float()
        agreeing = (
            ((functional.normalize(siblings, p=1) @ answers) * answers).sum(dim=1).clamp(max=1)
        )
        chance = (answers.sum(dim=0) / answers.sum().clamp(min=1)).square().sum()
        share = (agreeing.sum() + IMAGINED_PAIRS * chance) / (
            siblings.any(dim=1).sum() + IMAGINED_PAIRS
        )
        return (share.logit(0.01) - chance.logit(0.01)).clamp(min=0)

    def _fit_ridges(self) -> None:
        """Attributes that the same products have share the inverse of each shared kernel."""
        scorers, together = self.matcher.scorers, defaultdict(list)
        solved, tied = defaultdict[ValueScorer, list[Ridge]](list), families(self.tied)
        for scorer in scorers:
            together[tuple(scorer.known.tolist())].append(scorer)
        for alike in together.values():
            known, sizes = alike[0].known, [len(scorer.seen) for scorer in alike]
            targets = torch.cat([scorer.answers for scorer in alike], dim=1).float()
            for name in likeness.SHARED_KERNELS:
                found = fit_ridge(self.shared[name][:, known], known, targets, tied)
                for scorer, *own in zip(alike, *(x.split(sizes, 1) for x in found), strict=True):
                    solved[scorer].append(Ridge(*own))
        for scorer, views in zip(scorers, self._profile_views(), strict=True):
            for name, examples in scorer.profiles.items():
                assert isinstance(examples, likeness.Examples)
                examples.fit(views[name][scorer.known], len(scorer.known))
                towards = examples(views[name])
                towards[scorer.known] = examples()
                solved[scorer].append(
                    fit_ridge(towards, scorer.known, scorer.answers.float(), tied)
                )
            self.ridges.append(Ridge(*map(torch.stack, zip(*solved[scorer], strict=True))))
            scorer.keep(duals=self.ridges[-1].dual)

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

    def left_out(
        self, rows: Tensor, inputs: str, with_siblings: bool = False
    ) -> tuple[Reading, Tensor, likeness.Near, list[Tensor]]:
        """Return the arguments of `Matcher.match`, had it not seen these rows' families."""
        reading, itself = (
            self.labelled[rows].only(inputs),
            rows[:, None] == torch.arange(len(self.tied)),
        )
        near = likeness.nearness({name: x[rows] for name, x in self.shared.items()}, reading)
        sees = torch.tensor([kernel in SEES[inputs] for kernel in KERNELS])[:, None, None]
        ridges = (
            each.without_row if with_siblings else each.without_family for each in self.ridges
        )
        others = ~(itself if with_siblings else self.tied[rows])
        return reading, others.float(), near, [each[:, rows] * sees for each in ridges]

    def decisions(self, inputs: str) -> dict[ValueScorer, Decisions]:
        matcher, parts = self.matcher, defaultdict(list)
        for rows in batches(self.rows_with(inputs)):
            reading, others, near, ridges = self.left_out(rows, inputs)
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
                found = torch.stack(picked, dim=2), *masks, rows
                parts[scorer].append([each[has] for each in found])
        return {s: Decisions(*map(torch.cat, zip(*p, strict=True))) for s, p in parts.items()}

    def _weigh(self, inputs: str) -> None:
        kind, found = INPUTS.index(inputs), self.decisions(inputs)
        for scorer in self.matcher.scorers:
            if scorer not in found or not len(found[scorer].answers):
                if inputs == "both" and len(scorer.known):
                    scorer.weights[kind] = weights.with_unlabelled_photos(
                        scorer.weights[INPUTS.index("text")], scorer.attribute.is_path
                    )
                continue
            usable = found[scorer].answers.any(dim=1)
            signals, stands_for, answers, rows = (each[usable] for each in found[scorer])
            fitted = weights.fit_choice(signals, stands_for, answers, scorer.weights[kind].clone())
            scorer.weights[kind] = fitted
            chances = (signals @ fitted + stands_for.log()).softmax(dim=1)
            places = torch.searchsorted(scorer.known, rows)
            is_common = (scorer.answers[places] * scorer.answers.sum(dim=0)).sum(
                dim=1
            ) >= MIN_DOUBTED_LABELS
            scorer.label_chances[places] = (chances * answers).sum(dim=1).where(is_common, 1)
            if scorer.attribute.is_set:
                own = signals[..., [SIGNALS.index(name) for name in MEMBER_SIGNALS]]
                placed = standing((signals @ fitted).masked_fill(stands_for == 0, -1e3))
                features = torch.cat([own, placed], dim=2)
                scorer.member_weights[kind] = weights.fit_members(features, stands_for, answers)


def batches(rows: Tensor) -> list[Tensor]:
    return list(filter(len, rows.split(BATCH_ROWS)))
