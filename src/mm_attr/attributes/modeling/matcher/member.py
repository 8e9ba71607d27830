"""The matcher as a member of the sequential model, with the frozen encoders that it reads."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from mm_attr.attributes.modeling.label_scores import LabelScorer
from mm_attr.attributes.modeling.matcher import likeness
from mm_attr.attributes.modeling.matcher.names import Signals
from mm_attr.attributes.modeling.matcher.reading import Fitted, Reading
from mm_attr.attributes.modeling.matcher.scorer import (
    MEMBER_SIGNALS,
    SIGNALS,
    ValueScorer,
    standing,
)
from mm_attr.attributes.modeling.matcher.wording import Wording
from mm_attr.encoders.pixels import zeros_where_absent
from mm_attr.encoders.sentences import TEXT_PARTS, SentenceNetwork
from mm_attr.encoders.towers import TOWERS
from mm_attr.encoders.towers.base import PhotoHalf
from mm_attr.encoders.weights import Tensors
from mm_attr.errors import InputError
from mm_attr.schema.chain import Schema

MATCHER_INPUTS = ("sentence_ids", "gram_ids", "gram_zones", "tower_pixels")
LATER_ATTRIBUTES = 3  # that inform each one

Match = Mapping[str, Tensor]  # the matcher's fields of `Memory`


class Matcher(Fitted, LabelScorer):
    """Scores the steps of a chain alone, or together with the network.

    Attributes:
        chains: `[labelled, positions]`, the labels of the products that it learnt from.
        blend: `[kinds of evidence, attributes, 2]`, the network's weight and its own.
    """

    chains: Tensor
    blend: Tensor

    def __init__(
        self, schema: Schema, text: SentenceNetwork | None, photo: PhotoHalf | None
    ) -> None:
        super().__init__(schema)
        self.schema, self.text, self.photo, self.wording = schema, text, photo, Wording()
        self.examples = nn.ModuleDict({name: likeness.Examples() for name in likeness.VIEWS})
        self.attributes = nn.ModuleList(map(ValueScorer, schema.attributes))

    @property
    def scorers(self) -> list[ValueScorer]:
        return cast(list[ValueScorer], list(self.attributes))

    @cached_property
    def steps(self) -> list[slice]:
        """Each attribute's positions in the chain."""
        names = [position.attribute.name for position in self.schema.positions]
        return [slice(names.index(n), names.index(n) + names.count(n)) for n in self.schema.names]

    def describe(self) -> dict[str, Any]:
        """Return what `from_description` needs, for the model's config."""
        tensors = {
            f"{path}.{name}": [list(tensor.shape), str(tensor.dtype).removeprefix("torch.")]
            for path, module in self.named_modules()
            if isinstance(module, Fitted)
            for name, tensor in module.named_buffers(recurse=False)
        }
        return {
            "text": self.text and _settings(self.text.model),
            "photo": self.photo and _settings(self.photo.model),
            "family": self.photo and self.photo.kind.family,
            "tensors": tensors,
        }

    @classmethod
    def from_description(cls, schema: Schema, saved: Mapping[str, Any]) -> Matcher:
        """Build an empty one, for saved weights to be loaded into."""
        text, photo = (
            saved[name] and AutoModel.from_config(AutoConfig.for_model(**saved[name]))
            for name in ("text", "photo")
        )
        photo = photo and PhotoHalf(photo, TOWERS[saved["family"]])
        matcher = cls(schema, text and SentenceNetwork(text), photo)
        for full_name, (shape, dtype) in saved["tensors"].items():
            path, _, name = full_name.rpartition(".")
            empty = torch.zeros(shape, dtype=getattr(torch, dtype))
            matcher.get_submodule(path).register_buffer(name, empty)
        return matcher

    def train(self, mode: bool = True) -> Matcher:
        return super().train(False)  # its encoders are frozen

    @torch.no_grad()
    def read(self, inputs: Mapping[str, Tensor], has_text: bool, has_photo: Tensor) -> Reading:
        """Run the frozen encoders on a processor's output. They round as the cache does."""
        reading = Reading.empty(len(has_photo), self.photo, self.text).to(has_photo.device)
        try:
            if self.photo and has_photo.any():
                found = self.photo(inputs["tower_pixels"][has_photo]).half().float()
                reading.photos = zeros_where_absent(found, has_photo)
            if self.text and has_text:
                found = self.text(inputs["sentence_ids"].flatten(0, 1)).half().float()
                reading.sentences = found.unflatten(0, (-1, TEXT_PARTS))
                reading.gram_ids, reading.gram_zones = inputs["gram_ids"], inputs["gram_zones"]
        except KeyError as error:
            raise InputError(
                f"This model reads {error}: pass all of the processor's output."
            ) from None
        return reading

    def views(self, reading: Reading) -> Tensors:
        return likeness.views(reading, self.wording.sketch(reading))

    def forward(self, reading: Reading) -> Tensors:
        alike = {name: self.examples[name](x) for name, x in self.views(reading).items()}
        shared = likeness.shared_kernels(alike)
        near = likeness.nearness(shared, reading)
        return self.match(reading, torch.ones_like(near.likeness), near, shared)

    def signals(
        self, reading: Reading, rows: Tensor, near: likeness.Near, basis: Match | Sequence[Tensor]
    ) -> Iterator[tuple[ValueScorer, Signals, Tensor]]:
        """Yield each attribute's signals and scores, from the last to the first.

        `rows` is `[batch, labelled]`. `basis` holds the shared kernels, or each
        attribute's ridges as they would be without the labelled products that `rows` leaves out.
        """
        mentions, evidence = self.wording.mentions(reading), reading.evidence
        later: list[Tensor] = []
        for index, scorer in reversed(list(enumerate(self.scorers))):
            named = scorer.names(reading, mentions)
            ridges = scorer.ridges(basis, named) if isinstance(basis, Mapping) else basis[index]
            signals = named | scorer.learnt(ridges, rows, near)
            if not scorer.attribute.is_path:
                signals["later"] = scorer.lift(rows, later[-LATER_ATTRIBUTES:])
            scores = scorer(signals, evidence, rows)
            later.append(scorer.agreement(scores, rows))
            yield scorer, signals, scores

    def match(
        self, reading: Reading, rows: Tensor, near: likeness.Near, basis: Match | Sequence[Tensor]
    ) -> Tensors:
        """Return the matcher's fields of `Memory`, from the same arguments as `signals`."""
        alone, members = rows.new_zeros(2, len(reading), len(self.is_ending))
        evidence, support, is_new = reading.evidence, [], []
        is_sibling, is_same = near.is_sibling & (rows > 0), near.is_same & (rows > 0)
        for scorer, signals, scores in self.signals(reading, rows, near, basis):
            alone[:, scorer.label_ids] = scores
            support.append(scorer.support(signals, scores, evidence, near.likeness * rows))
            is_new.append(signals["seen"].gather(1, scores.argmax(dim=1, keepdim=True)) == 0)
            if scorer.attribute.is_set:
                weights = scorer.member_weights[evidence, : len(MEMBER_SIGNALS), None]
                found = torch.stack([signals[name] for name in MEMBER_SIGNALS], dim=2)
                members[:, scorer.label_ids] = (found @ weights)[..., 0]
        return {
            "match_scores": self.with_descendants(alone),
            "match_members": members,
            "match_rows": rows,
            "match_evidence": evidence,
            "match_support": torch.stack(support[::-1], dim=1),
            "match_is_new": torch.cat(is_new[::-1], dim=1),
            "match_has_sibling": torch.stack(
                [is_sibling[:, s.known].any(1) for s in self.scorers], 1
            ),
            "match_label_chance": torch.stack([s.label_chance(is_same) for s in self.scorers], 1),
        }

    def earlier(self, index: int, rows: Tensor, chains: Tensor) -> Tensor:
        """Return `[batch, values]` for an attribute, from `[batch, steps]` labels before it."""
        agreements = (
            (chains[:, None, steps] == self.chains[:, steps]).all(dim=2)
            for steps in self.steps[:index]
        )
        return self.scorers[index].lift(rows, agreements)

    def value_scores(self, index: int, match: Match, products: Tensor, chains: Tensor) -> Tensor:
        """Return `[chains, values]` for an attribute. `products` has each one's row of `match`."""
        scorer = self.scorers[index]
        scores = match["match_scores"][:, 1, scorer.label_ids][products]
        if not (index and len(scorer.known)):
            return scores
        weight = scorer.weights[match["match_evidence"][products], SIGNALS.index("earlier"), None]
        return scores + weight * self.earlier(index, match["match_rows"][products], chains)

    def step(
        self, match: Match, products: Tensor, chains: Tensor, network: Tensor | None = None
    ) -> Tensor:
        """Return the logits of the position that follows `[chains, steps]` labels.

        `network` has the network's logits for that position.
        """
        position = self.schema.positions[chains.shape[1]]
        index = self.schema.names.index(position.attribute.name)
        logits = match["match_scores"][products, 0, position.span]
        if position.level:  # a path's ending scores as the node before it does
            logits[:, 0] = match["match_scores"][products, 1, chains[:, -1]]
        elif not position.attribute.is_path:
            places = self.scorers[index].label_ids - position.no_value_id
            logits[:, places] = self.value_scores(index, match, products, chains)
        if network is None:
            return logits
        theirs, own = self.blend[match["match_evidence"][products], index, :, None].unbind(dim=1)
        return theirs * network + own * logits

    def members(self, match: Match, chains: Tensor) -> Tensors:
        """Return each set's `[batch, values]` odds of holding a value, given the best `chains`."""
        odds, products = {}, torch.arange(len(chains), device=chains.device)
        for index, scorer in enumerate(self.scorers):
            if scorer.attribute.is_set:
                weights = scorer.member_weights[match["match_evidence"], len(MEMBER_SIGNALS) :]
                placed = standing(self.value_scores(index, match, products, chains))
                rest = match["match_members"][:, scorer.label_ids]
                odds[scorer.attribute.name] = rest + (placed @ weights[..., None])[..., 0]
        return odds


def _settings(model: Any) -> dict[str, Any]:
    """A pretrained model's config, less the folder that it came from and its precision."""
    return {k: v for k, v in model.config.to_dict().items() if k not in ("_name_or_path", "dtype")}
