"""The sequential model of Arslan et al. 2019, section 3.2."""

from typing import cast

import torch
from torch import Tensor, nn

from mm_attr.attributes.configuration import AttributeConfig
from mm_attr.attributes.modeling.base import AttributeModel, DecodingCache
from mm_attr.attributes.modeling.encoder import Memory
from mm_attr.attributes.modeling.kernels import Linear
from mm_attr.attributes.modeling.layers import MemoryAttention, Readout, finish_layer
from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.modeling.recurrence import gru_step


class MultimodalSequentialForAttributes(AttributeModel):
    """An RNMT+ decoder that writes a product's attributes one after another."""

    head_name = "sequential"

    def __init__(self, config: AttributeConfig) -> None:
        super().__init__(config)
        if config.network:
            self._build_network(config)
        elif not self.schema.names:  # transformers finds a model's device by its weights
            self.anchor = nn.Parameter(torch.zeros(1))
        self.post_init()

    def _build_network(self, config: AttributeConfig) -> None:
        size = config.hidden_size
        sources = [name for name in ("image", "text") if config.inputs in (name, "both")]
        with_contexts = size * (1 + len(sources))
        self.embedding = nn.Embedding(config.vocab_size, size)
        self.layers = nn.ModuleList(
            nn.GRU(with_contexts if index else size, size, batch_first=True)
            for index in range(config.decoder_layers)
        )
        self.attention = nn.ModuleDict({name: MemoryAttention(config) for name in sources})
        self.summary = Linear(self.encoder.summary_size, size) if config.summaries else None
        readout_inputs = with_contexts + size if config.summaries else size
        self.readout = Readout(config, readout_inputs, config.vocab_size, bias=False)
        self.dropout = nn.Dropout(config.dropout)

    def decode(
        self, memory: Memory, decoder_input_ids: Tensor, cache: DecodingCache
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Join the logits of the members that `memory` was made for."""
        logits, attentions = None, cast(tuple[Tensor, ...], ())
        if self.config.network:
            logits, attentions = self._run_network(memory, decoder_input_ids, cache)
        if logits is not None and "match_scores" not in memory:
            return logits, attentions
        matcher = cast(Matcher, self.encoder.matcher)
        before = cache.states.get("chain", decoder_input_ids[:, :0])
        chains = cache.states["chain"] = torch.cat([before, decoder_input_ids], dim=1)
        joined = torch.zeros(
            *decoder_input_ids.shape, len(self.schema.labels), device=chains.device
        )
        products, first = torch.arange(len(chains), device=chains.device), before.shape[1]
        for index, position in enumerate(self.schema.positions[first : chains.shape[1]]):
            network = None if logits is None else logits[:, index, position.span]
            labels = chains[:, 1 : first + index + 1]
            joined[:, index, position.span] = matcher.step(memory, products, labels, network)
        return joined, attentions

    def _run_network(
        self, memory: Memory, decoder_input_ids: Tensor, cache: DecodingCache
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        states = self.dropout(self.embedding(decoder_input_ids))
        if self.summary:
            if "summary" not in cache.states:
                cache.states["summary"] = self.summary(self.dropout(memory.summary))
            summary = cache.states["summary"][:, None].expand_as(states)
            states = states + summary

        states = self._run_layer(0, states, (), cache)
        attended = [self.attention[name](states, *each) for name, each in memory.sources().items()]
        contexts = tuple(context for context, _ in attended)
        for index in range(1, len(self.layers)):
            states = self._run_layer(index, states, contexts, cache)

        if self.summary:
            states = torch.cat([states, *contexts, summary], dim=-1)
        logits = self.readout(states)
        if self.encoder.ngrams:
            logits = self.encoder.ngrams.blend(logits, decoder_input_ids, memory)
        return logits, tuple(weights for _, weights in attended)

    def _run_layer(
        self, index: int, below: Tensor, contexts: tuple[Tensor, ...], cache: DecodingCache
    ) -> Tensor:
        """Equation 2 for each step, from a zero state or from the cached one."""
        layer, previous = cast(nn.GRU, self.layers[index]), cache.states.get(f"layer {index}")
        inputs = torch.cat([below, *contexts], dim=-1)
        if inputs.shape[1] == 1:
            output = gru_step(layer, inputs[:, 0], previous)[:, None]
        else:
            output, _ = layer(inputs, None if previous is None else previous[None])
        cache.states[f"layer {index}"] = output[:, -1]
        return finish_layer(output, below, index, self.dropout)
