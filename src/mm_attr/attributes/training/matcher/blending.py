"""Weighing the network against the matcher, for each attribute, on validation rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.configuration import INPUTS
from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.modeling.matcher.reading import Reading
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.training.matcher.fitting import batches
from mm_attr.attributes.training.matcher.weights import fit_choice
from mm_attr.schema.chain import EOS, UNKNOWN
from mm_attr.schema.product import Product

EVEN_BLEND = torch.tensor([0.5, 0.5])
STIFFNESS = 2.0
CANDIDATES = 16  # of each member's likeliest labels at a step


@dataclass
class Scores:
    """The share of validation cells that are right, given the earlier values."""

    network: float
    matcher: float
    together: float


@dataclass
class Blender:
    """Holds the network's logits along the products' right chains, for each kind of evidence."""

    network: AttributePredictor
    products: Sequence[Product]
    labels: Sequence[Any]

    @torch.no_grad()
    def __post_init__(self) -> None:
        model, self.logits = self.network.model, defaultdict[str, list[Tensor]](list)
        self.chains = torch.tensor(list(map(model.schema.encode, self.labels)))
        spans = model.constraints.position_of.clamp(min=0)
        for rows in batches(torch.arange(len(self.products))):
            products = [self.products[row] for row in rows.tolist()]
            texts, photos = [p.text for p in products], self.network.load_photos(products)
            labels = functional.pad(self.chains[rows], (0, 1), value=EOS).to(model.device)
            for kind in INPUTS if model.config.inputs == "both" else [model.config.inputs]:
                inputs = self.network.encode(
                    [""] * len(rows) if kind == "image" else texts,
                    [None] * len(rows) if kind == "text" else photos,
                )
                memory = model.encoder.for_network(
                    **{n: x.to(model.device) for n, x in inputs.items()}
                )
                logits = model(encoder_outputs=memory, labels=labels).logits.cpu()
                self.logits[kind].append(logits[:, spans, torch.arange(len(spans))])

    @torch.no_grad()
    def fit(self, matcher: Matcher, reading: Reading) -> Scores:
        """Set the matcher's `blend`. The scores are those with all of a product's inputs."""
        scores = {kind: self._fit(matcher, reading.only(kind), kind) for kind in self.logits}
        if not matcher.photo and "both" in scores:  # it takes every product with text for one kind
            self._fit(matcher, reading, "both", "text")
        return scores[self.network.model.config.inputs]

    def _fit(self, matcher: Matcher, reading: Reading, kind: str, stored: str = "") -> Scores:
        right, cells = torch.zeros(3), 0
        decisions = defaultdict(list)
        for name, *decision in self._decisions(matcher, reading, kind):
            decisions[name].append(decision)
        for name, parts in decisions.items():
            rows, logits, legal, answers = map(torch.cat, zip(*parts, strict=True))
            weights = fit_choice(logits, legal.float(), answers, EVEN_BLEND, STIFFNESS).clamp(min=0)
            if len(rows):  # an attribute with few labels or none is left to the matcher
                matcher.blend[INPUTS.index(stored or kind), matcher.schema.names.index(name)] = (
                    weights
                )
            tried = logits @ torch.stack([*torch.eye(2), weights], dim=1)
            best = tried.masked_fill(~legal[..., None], -torch.inf).argmax(dim=1)
            wrong = ~answers.gather(1, best)  # a path is right if each of its steps is
            cells += (count := len(rows.unique()))
            right += torch.tensor([count - len(rows[each].unique()) for each in wrong.T])
        return Scores(*(right / max(1, cells)).tolist())

    def _decisions(
        self, matcher: Matcher, reading: Reading, kind: str
    ) -> Iterator[tuple[Any, ...]]:
        """Yield a step's attribute, rows, `[rows, candidates, 2]` logits and two masks."""
        constraints = self.network.model.constraints
        for rows, network in zip(
            batches(torch.arange(len(reading))), self.logits[kind], strict=True
        ):
            match, chains = matcher(reading[rows]), self.chains[rows]
            for step, position in enumerate(matcher.schema.positions):
                before = functional.pad(
                    chains[:, :step], (0, chains.shape[1] - step), value=UNKNOWN
                )
                own = matcher.step(match, torch.arange(len(rows)), chains[:, :step].clamp(min=0))
                legal = constraints.legal(before, step)
                answers = legal & (
                    chains[:, step, None] == torch.arange(position.span.start, position.span.stop)
                )
                logits = torch.stack([network[:, position.span], own], dim=2)
                logits = (
                    logits.masked_fill(~legal[..., None], -1e4).log_softmax(dim=1).clamp(min=-20)
                )
                merit = logits.amax(dim=2) + 100 * answers + 50 * legal
                best = merit.topk(min(CANDIDATES, merit.shape[1])).indices
                widen = (0, CANDIDATES - best.shape[1])
                picked = [
                    functional.pad(x.gather(1, best), widen)
                    for x in (*logits.unbind(2), legal, answers)
                ]
                usable = answers.any(dim=1)
                found = rows, torch.stack(picked[:2], dim=2), *picked[2:]
                yield position.attribute.name, *(each[usable] for each in found)
