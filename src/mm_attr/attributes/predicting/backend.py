"""Running a model's three stages: the backbone, the first step of a chain, and each later step."""

from collections.abc import Mapping
from contextlib import nullcontext

import torch
from torch import Tensor

from mm_attr.attributes.decoding.beams import Beams, search_chains
from mm_attr.attributes.modeling.base import AttributeModel, DecodingCache
from mm_attr.attributes.modeling.encoder import Memory
from mm_attr.encoders.hardware import reduced_precision
from mm_attr.encoders.weights import Tensors
from mm_attr.schema.chain import BOS


def _rows(tensors: Tensors, rows: Tensor) -> Tensors:
    return {name: tensor.index_select(0, rows) for name, tensor in tensors.items()}


class Backend:
    """The stages in PyTorch. `OnnxBackend` replaces them, and keeps the search."""

    name = "pytorch"

    def __init__(self, model: AttributeModel) -> None:
        self.model = model
        self.backbone = model.encoder.image and model.encoder.image.backbone.for_inference()

    def photo_features(self, pixels: Tensor) -> Tensor:
        if (matcher := self.model.encoder.matcher) and matcher.photo:
            return matcher.photo(pixels).half().float()  # as the cache rounds them
        assert self.backbone
        with reduced_precision(pixels.device):
            return self.backbone(pixels.to(self.model.dtype)).to(self.model.dtype)

    def first_step(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensors, Tensors]:
        """Return the logits, the decoder's states and the memory, which `inputs` may already be."""
        memory = Memory(**inputs) if "summary" in inputs else self.model.encoder(**inputs)
        labels = torch.full_like(memory.summary[:, 0], BOS, dtype=torch.long)
        return *self._decode(memory, labels, DecodingCache()), dict(memory)

    def next_step(self, labels: Tensor, states: Tensors, memory: Tensors) -> tuple[Tensor, Tensors]:
        """Each tensor has a row for each beam."""
        return self._decode(Memory(**memory), labels, DecodingCache(dict(states), steps=1))

    def _decode(
        self, memory: Memory, labels: Tensor, cache: DecodingCache
    ) -> tuple[Tensor, Tensors]:
        logits, _ = self.model.decode(memory, labels[:, None], cache)
        return logits[:, 0].float(), cache.states

    def search(self, inputs: Mapping[str, Tensor], known: Tensor) -> Beams:
        device = self.model.device
        states: Tensors = {}

        def advance(labels: Tensor, origins: Tensor, products: Tensor) -> Tensor:
            nonlocal states
            own = _rows(memory, products.to(device)) if len(products) > len(known) else memory
            states = _rows(states, origins.to(device))
            logits, states = self.next_step(labels.to(device), states, own)
            return logits.cpu()

        # The matcher's sums cancel, which half precision would not survive.
        with nullcontext() if self.model.encoder.matcher else reduced_precision(device):
            logits, states, memory = self.first_step({n: x.to(device) for n, x in inputs.items()})
            beams = self.model.generation_config.num_beams or 1
            found = search_chains(logits.cpu(), advance, self.model.constraints, known, beams)
        found.is_far = memory.get("match_is_far")
        return found
