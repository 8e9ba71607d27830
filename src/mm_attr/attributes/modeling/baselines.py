"""The five baselines of Arslan et al. 2019, section 4.3."""

from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_attr.attributes import configuration
from mm_attr.attributes.modeling.base import AttributeModel, DecodingCache
from mm_attr.attributes.modeling.encoder import Memory
from mm_attr.attributes.modeling.kernels import Linear
from mm_attr.attributes.modeling.layers import MemoryAttention, Readout
from mm_attr.errors import InputError
from mm_attr.schema.chain import EOS, UNKNOWN

SPECIAL_LABELS = EOS + 1
NO_CHAIN_SCORE = -1e4


class ParallelModel(AttributeModel):
    """A head that scores every label at once. `generate` reads the scores off in order."""

    supports_paths = False

    def score_labels(self, memory: Memory, cache: DecodingCache) -> Tensor:
        """Return `[batch, labels]` scores for the labels after BOS and EOS."""
        raise NotImplementedError

    def decode(
        self, memory: Memory, decoder_input_ids: Tensor, cache: DecodingCache
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        if not cache.steps:
            scores = self.score_labels(memory, cache)
            cache.states["scores"] = functional.pad(scores, (SPECIAL_LABELS, 0))
        steps = decoder_input_ids.shape[1]
        logits = cache.states["scores"][:, None].expand(-1, steps, -1)
        if "attention" not in cache.states:
            return logits, ()
        weights = functional.pad(cache.states["attention"], (0, 0, 0, 1))  # EOS attends to nothing
        return logits, (weights[:, :, cache.steps : cache.steps + steps],)


class MultiClassForAttributes(ParallelModel):
    """Each whole training chain is one class, so no other chain is ever predicted."""

    config_class = configuration.MultiClassConfig
    head_name = "multiclass"
    supports_paths = True

    def __init__(self, config: configuration.MultiClassConfig) -> None:
        super().__init__(config)
        if not config.classes:
            raise InputError(
                "The multiclass head needs rows with every attribute labelled. Use another head."
            )
        self.dropout = nn.Dropout(config.dropout)
        self.readout = Readout(config, self.encoder.summary_size, len(config.classes))
        self.post_init()

    @cached_property
    def classes(self) -> Tensor:
        return torch.tensor(self.config.classes)

    def score_labels(self, memory: Memory, cache: DecodingCache) -> Tensor:
        logits = self.readout(self.dropout(memory.summary))
        cache.states["classes"] = logits = logits.float()
        # A label scores as its best chain does, so greedy decoding spells out the best class.
        with torch.no_grad():
            scores = logits.new_full((logits.shape[0], len(self.schema.labels)), NO_CHAIN_SCORE)
            for label_ids in self.classes.to(logits.device).T:
                scores.scatter_reduce_(1, label_ids.expand_as(logits), logits, "amax")
        return scores[:, SPECIAL_LABELS:]

    def chain_loss(self, logits: Tensor, labels: Tensor, cache: DecodingCache) -> Tensor:
        """A partly labelled row counts every class that agrees with it as right."""
        given = labels[:, None, :-1]
        agrees = ((given == self.classes.to(labels.device)) | (given == UNKNOWN)).all(dim=-1)
        agrees |= ~agrees.any(dim=1, keepdim=True)  # a chain with no class gives no loss
        log_probabilities = cache.states["classes"].log_softmax(dim=-1)
        return -log_probabilities.masked_fill(~agrees, -torch.inf).logsumexp(dim=-1).mean()


class MultiTaskForAttributes(ParallelModel):
    """One softmax classifier per attribute, on the pooled text and photo."""

    config_class: ClassVar[type[configuration.AttributeConfig]] = configuration.MultiTaskConfig
    head_name = "multitask"

    def __init__(self, config: configuration.AttributeConfig) -> None:
        super().__init__(config)
        self.dropout = nn.Dropout(config.dropout)
        self.readout = Readout(
            config, self.encoder.summary_size, config.vocab_size - SPECIAL_LABELS
        )
        self.post_init()

    def score_labels(self, memory: Memory, cache: DecodingCache) -> Tensor:
        return self.readout(self.dropout(memory.summary))


class BinaryMultiLabelForAttributes(MultiTaskForAttributes):
    """One yes-or-no classifier per value. Each attribute takes its likeliest value."""

    config_class = configuration.BinaryMultiLabelConfig
    head_name = "binary"

    def chain_loss(self, logits: Tensor, labels: Tensor, cache: DecodingCache) -> Tensor:
        scores = cache.states["scores"][:, SPECIAL_LABELS:].float()
        wanted = labels[:, self.constraints.position_of[SPECIAL_LABELS:].to(labels.device)]
        present = wanted == torch.arange(scores.shape[1], device=labels.device) + SPECIAL_LABELS
        total = functional.binary_cross_entropy_with_logits(
            scores, present.float(), weight=(wanted != UNKNOWN).float(), reduction="sum"
        )
        return total / (labels != UNKNOWN).sum().clamp(min=1)


class AttentiveMultiTaskForAttributes(ParallelModel):
    """Each attribute attends to the photo's cells and the text's pieces (equation 7)."""

    config_class: ClassVar[type[configuration.AttributeConfig]] = (
        configuration.AttentiveMultiTaskConfig
    )
    head_name = "attentive"

    def __init__(self, config: configuration.AttributeConfig) -> None:
        super().__init__(config)
        size, positions = config.hidden_size, self.schema.positions
        self.dropout = nn.Dropout(config.dropout)
        self.queries = Linear(self.encoder.summary_size, len(positions) * size)
        self.attention = nn.ModuleList(MemoryAttention(config) for _ in positions)
        self.readouts = nn.ModuleList(
            Readout(config, 2 * size, len(p.label_ids)) for p in positions
        )
        self.post_init()

    def attended(self, memory: Memory, queries: Tensor) -> list[tuple[Tensor, Tensor]]:
        return list(memory.sources().values())

    def score_labels(self, memory: Memory, cache: DecodingCache) -> Tensor:
        queries = self.queries(self.dropout(memory.summary)).unflatten(1, (len(self.attention), -1))
        states, masks = zip(*self.attended(memory, queries), strict=True)
        cells, mask = torch.cat(states, dim=1), torch.cat(masks, dim=1)
        scores, weights = [], []
        for query, attention, readout in zip(
            queries.split(1, dim=1), self.attention, self.readouts, strict=True
        ):
            context, weight = attention(query, cells, mask)
            scores.append(readout(torch.cat([context, query], dim=-1))[:, 0])
            weights.append(weight)
        cache.states["attention"] = torch.cat(weights, dim=2)
        return torch.cat(scores, dim=1)


class SelfAttentiveMultiTaskForAttributes(AttentiveMultiTaskForAttributes):
    """Each attribute also attends to the other attributes' queries (equation 8)."""

    config_class = configuration.SelfAttentiveMultiTaskConfig
    head_name = "self-attentive"

    def attended(self, memory: Memory, queries: Tensor) -> list[tuple[Tensor, Tensor]]:
        everyone = queries.new_ones(queries.shape[:2], dtype=torch.bool)
        return [(queries, everyone), *super().attended(memory, queries)]
