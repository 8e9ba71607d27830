"""The text and photo towers that all six heads read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils import ModelOutput

from mm_attr.attributes.configuration import AttributeConfig
from mm_attr.attributes.modeling.familiarity import Familiarity
from mm_attr.attributes.modeling.kernels import Linear
from mm_attr.attributes.modeling.label_scores import LabelScorer
from mm_attr.attributes.modeling.layers import finish_layer, normalise
from mm_attr.attributes.modeling.matcher.member import MATCHER_INPUTS, Matcher
from mm_attr.attributes.modeling.recurrence import PackedTexts
from mm_attr.encoders.backbone import Backbone, feature_statistics
from mm_attr.encoders.pixels import zeros_where_absent
from mm_attr.errors import InputError
from mm_attr.schema.chain import Schema


@dataclass
class Memory(ModelOutput):
    """An encoded batch. Every field is one batch-first tensor, so `generate` can repeat it.

    States are `[batch, pieces or cells, hidden]`, with boolean masks. A product without text or
    without a photo has an all-false mask there, and zeros in that part of `summary`.
    """

    summary: Tensor = None  # type: ignore[assignment]
    text_states: Tensor | None = None
    text_mask: Tensor | None = None
    image_states: Tensor | None = None
    image_mask: Tensor | None = None
    ngram_scores: Tensor | None = None
    match_scores: Tensor | None = None
    match_members: Tensor | None = None
    match_rows: Tensor | None = None
    match_evidence: Tensor | None = None
    match_support: Tensor | None = None
    match_is_new: Tensor | None = None
    match_has_sibling: Tensor | None = None
    match_label_chance: Tensor | None = None

    def sources(self) -> dict[str, tuple[Tensor, Tensor]]:
        """The states and mask of each input that the model uses, the photo first."""
        return {
            name: (self[f"{name}_states"], self[f"{name}_mask"])
            for name in ("image", "text")
            if f"{name}_states" in self
        }


class TextEncoder(nn.Module):
    """The RNMT+ encoder: stacked bidirectional GRUs, then a projection."""

    arrange: Callable[[Tensor, Tensor], Any] = PackedTexts  # ONNX has no packed sequences

    def __init__(self, config: AttributeConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.summaries = config.summaries
        self.embedding = nn.Embedding(config.text_vocab_size, size)
        self.layers = nn.ModuleList(
            nn.GRU(2 * size if index else size, size, bidirectional=True)
            for index in range(config.encoder_layers)
        )
        self.projection = Linear(2 * size, size)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, input_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states and their pooled summary. Padding is on the right."""
        lengths = mask.sum(dim=1).clamp(min=1)
        texts = self.arrange(input_ids, lengths)
        states = embedded = self.dropout(self.embedding(texts.ids))
        for index, layer in enumerate(self.layers):
            states = finish_layer(texts.recur(layer, states), states, index, self.dropout)
        states = self.projection(states)
        states = texts.padded(normalise(states + embedded if self.summaries else states))
        if self.summaries:
            pooled = states.masked_fill(~mask[..., None], -torch.inf).max(dim=1).values
        else:
            pooled = states.sum(dim=1) / lengths[:, None]
        return states, pooled.masked_fill(~mask[:, :1], 0)


class NgramScorer(LabelScorer):
    """A linear score for each label from a text's n-grams. It is fitted after the network."""

    weight: Tensor
    bias: Tensor
    network_weight: Tensor

    def __init__(self, ngrams: int, schema: Schema) -> None:
        super().__init__(schema)
        labels = len(schema.labels)
        self.register_buffer("weight", torch.zeros(ngrams, labels))
        # A hinge loss scores the usual wrong label at -1, and one that it never saw lies lower.
        self.register_buffer("bias", torch.full((labels,), -1.5))
        self.register_buffer("network_weight", torch.ones(labels))

    def forward(self, ids: Tensor, weights: Tensor, scale: float = 1.0) -> Tensor:
        """Return `[batch, 2, labels]`: each label's score with its descendants', and alone."""
        weights = weights.to(self.weight.dtype)
        summed = functional.embedding_bag(ids, self.weight, mode="sum", per_sample_weights=weights)
        return self.with_descendants(scale * (summed + self.bias))

    def blend(self, logits: Tensor, previous: Tensor, memory: Memory) -> Tensor:
        """Mix the linear scores into the logits that follow `previous`, where there is text."""
        blended = logits * self.network_weight + self.step_scores(memory["ngram_scores"], previous)
        return blended.where(memory["text_mask"][:, :1, None], logits)


class ImageEncoder(nn.Module):
    """Turns the backbone's features into a grid of states and a pooled summary."""

    def __init__(self, config: AttributeConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.backbone = backbone = Backbone(config.backbone_config)
        self.cells: nn.Module = nn.Identity()
        if config.summaries or backbone.channels != size:
            self.cells = nn.Sequential(Linear(backbone.channels, size), nn.LayerNorm(size))
        self.summary = None
        if config.summaries:
            self.register_buffer("feature_mean", torch.zeros(backbone.min_size))
            self.register_buffer("feature_std", torch.ones(backbone.min_size))
            # It reads the grid as well as the means, since a garment's outline tells its type.
            self.summary = nn.Sequential(
                nn.Dropout(config.dropout),
                Linear(backbone.min_size, size),
                nn.LayerNorm(size),
                nn.GELU(),
            )

    def fit_scale(self, features: Tensor) -> None:
        """Standardise features like those of this sample of the catalogue's photos."""
        self.feature_mean, self.feature_std = feature_statistics(features)

    def forward(self, features: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        grid = features[:, self.backbone.summary_size :]
        states = self.cells(grid.unflatten(1, (-1, self.backbone.channels)))
        if self.summary is None:
            pooled = states.mean(dim=1)
        else:
            pooled = self.summary((features - self.feature_mean) / self.feature_std)
        return states, pooled * present[:, None]


class MultimodalEncoder(nn.Module):
    """Encodes whichever of text and photo the model uses and each product has."""

    main_input_name = "input_ids"

    def __init__(self, config: AttributeConfig) -> None:
        super().__init__()
        self.config = config
        self.text = TextEncoder(config) if config.network and config.uses_text else None
        ngrams = config.ngram_vocab_size
        self.ngrams = NgramScorer(ngrams, config.schema) if ngrams else None
        self.image = ImageEncoder(config) if config.network and config.uses_image else None
        saved = config.matcher
        self.matcher = Matcher.from_description(config.schema, saved) if saved else None
        inputs, products = config.uses_text + config.uses_image, config.familiar_products
        self.summary_size = config.hidden_size * inputs
        self.familiarity = Familiarity(inputs, products, config.hidden_size) if products else None

    def forward(self, input_ids: Tensor | None = None, **inputs: Any) -> Memory:
        """Encode a processor's output for each member."""
        inputs = {
            name: x for name, x in (inputs | {"input_ids": input_ids}).items() if x is not None
        }
        own = {name: inputs.pop(name) for name in MATCHER_INPUTS if name in inputs}
        memory = self.for_network(**inputs)
        if not self.matcher:
            return memory
        has_photo = torch.full_like(
            memory.summary[:, 0],
            bool({"pixel_values", "image_features"} & inputs.keys()),
            dtype=torch.bool,
        )
        reading = self.matcher.read(
            own, input_ids is not None, inputs.get("image_mask", has_photo).bool()
        )
        return Memory(**memory, **self.matcher(reading))

    def for_network(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        ngram_ids: Tensor | None = None,
        ngram_weights: Tensor | None = None,
        pixel_values: Tensor | None = None,
        image_features: Tensor | None = None,
        image_mask: Tensor | None = None,
    ) -> Memory:
        """`image_features` is the backbone's output, and stands in for `pixel_values`."""
        photos = pixel_values if image_features is None else image_features
        uses = self.config.uses_text, self.config.uses_image
        usable = [x for x, is_used in zip((input_ids, photos), uses, strict=True) if is_used]
        given = next((tensor for tensor in usable if tensor is not None), None)
        if given is None:
            raise InputError(f"This model's inputs are {self.config.inputs!r}, and none was given.")
        if self.ngrams and input_ids is not None and ngram_ids is None:
            raise InputError("This model also reads n-grams: pass all of the processor's output.")
        nobody = torch.zeros(given.shape[0], dtype=torch.bool, device=given.device)
        if not self.config.network:
            return Memory(summary=nobody[:, None].float())
        if input_ids is None:
            input_ids = ngram_ids = ngram_weights = nobody[:, None].long()
        text_mask = (input_ids if attention_mask is None else attention_mask).bool()
        has_text, has_photo = text_mask[:, 0], nobody
        if photos is not None:
            has_photo = ~nobody if image_mask is None else image_mask.bool()
        if self.training and self.text and self.image:
            has_text, has_photo = self._drop_one_input(has_text, has_photo)

        fields: dict[str, Tensor] = {}
        summaries = []
        if self.text:
            text_mask = text_mask & has_text[:, None]
            states, pooled = self.text(input_ids, text_mask)
            fields |= {"text_states": states, "text_mask": text_mask}
            summaries.append(pooled)
        if self.ngrams:
            fields["ngram_scores"] = self.ngrams(ngram_ids, ngram_weights)
        if self.image:
            if image_features is None:
                image_features = _backbone_features(self.image.backbone, pixel_values, has_photo)
            states, pooled = self.image(image_features, has_photo)
            cell_mask = has_photo[:, None].expand(states.shape[:2])
            fields |= {"image_states": states, "image_mask": cell_mask}
            summaries.append(pooled)
        return Memory(summary=torch.cat(summaries, dim=1), **fields)

    def _drop_one_input(self, has_text: Tensor, has_photo: Tensor) -> tuple[Tensor, Tensor]:
        """Modality dropout. One draw decides both, so that no product loses everything."""
        draw = torch.rand(len(has_text), device=has_text.device)
        return (
            has_text & ~(has_photo & (draw < self.config.text_dropout)),
            has_photo & ~(has_text & (draw >= 1 - self.config.image_dropout)),
        )


def _backbone_features(backbone: Backbone, pixels: Tensor | None, present: Tensor) -> Tensor:
    """Run the backbone on the photos that exist. The others get zeros."""
    weight = next(backbone.parameters())
    if pixels is None or not present.any():
        return weight.new_zeros(len(present), backbone.min_size)
    return zeros_where_absent(backbone(pixels[present].to(weight.dtype)), present)
