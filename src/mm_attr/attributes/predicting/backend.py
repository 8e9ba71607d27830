"""Running a model's three stages: the backbone, the first step of a chain, and each later step."""

from collections.abc import Mapping

import torch
from torch import Tensor

from mm_attr.attributes.decoding.beams import Beams, search_chains
from mm_attr.attributes.modeling.base import AttributeModel, DecodingCache
from mm_attr.attributes.modeling.encoder import Memory
from mm_attr.attributes.modeling.matcher.member import Match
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
        matcher = model.encoder.matcher
        self.sentences, self.tower = (matcher.text, matcher.photo) if matcher else (None, None)

    def photo_features(self, pixels: Tensor) -> Tensor:
        assert self.backbone
        with reduced_precision(pixels.device):
            return self.backbone(pixels.to(self.model.dtype)).to(self.model.dtype)

    def first_step(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensors, Tensors]:
        """Return the network's logits, the decoder's states and the encoder's memory."""
        memory = self.model.encoder.for_network(**inputs)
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

    def search(
        self, inputs: Mapping[str, Tensor], known: Tensor, match: Match | None = None
    ) -> Beams:
        """`inputs` are the network's, and `match` is the matcher's. A model may lack either."""
        model, matcher, device = self.model, self.model.encoder.matcher, self.model.device
        states: Tensors = {}
        memory: Tensors = {}

        def network(chains: Tensor, origins: Tensor, products: Tensor) -> Tensor:
            nonlocal states, memory
            with reduced_precision(device):
                if chains.shape[1]:
                    own = _rows(memory, products) if len(products) > len(known) else memory
                    logits, states = self.next_step(chains[:, -1], _rows(states, origins), own)
                else:
                    logits, states, memory = self.first_step(
                        {n: x.to(device) for n, x in inputs.items()}
                    )
            return logits[:, model.constraints.spans[chains.shape[1]]]

        def advance(*given: Tensor) -> Tensor:
            chains, origins, products = (tensor.to(device) for tensor in given)
            logits = network(chains, origins, products) if model.config.network else None
            if matcher and match:
                logits = matcher.step(match, products, chains, logits)
            assert logits is not None
            return logits.cpu()

        rows, beams = torch.arange(len(known)), model.generation_config.num_beams or 1
        found = search_chains(
            advance(known[:, :0], rows, rows), advance, model.constraints, known, beams
        )
        if matcher and match:
            members = matcher.members(match, found.chains[:, 0].to(device))
            found.members = {name: odds.cpu() for name, odds in members.items()}
        elif familiarity := model.encoder.familiarity:
            found.support = familiarity(memory["summary"])
        return found
