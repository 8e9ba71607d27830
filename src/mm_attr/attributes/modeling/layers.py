"""The building blocks that the encoder and the heads share."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_attr.attributes.configuration import AttributeConfig
from mm_attr.attributes.modeling.kernels import Linear

FIRST_RESIDUAL_LAYER = 2


def finish_layer(output: Tensor, below: Tensor, index: int, dropout: nn.Dropout) -> Tensor:
    """What RNMT+ does after each GRU: dropout, a residual from the third layer on, layer norm."""
    output = dropout(output)
    if index >= FIRST_RESIDUAL_LAYER:
        output = (output + below) * math.sqrt(0.5)
    return normalise(output)


def normalise(states: Tensor) -> Tensor:
    return functional.layer_norm(states, states.shape[-1:])


class MemoryAttention(nn.Module):
    """Multi-head attention (equations 3 to 5) that never projects the memory.

    A chain asks few queries of many cells, so the key projection is applied to the query, and
    the value projection to the weighted sum. A key bias would add the same amount to every
    score, which softmax cancels, so there is none.
    """

    def __init__(self, config: AttributeConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.heads = config.num_attention_heads
        self.query = Linear(size, size)
        self.key = Linear(size, size, bias=False)
        self.value = Linear(size, size)
        self.output = Linear(size, size)

    def forward(self, queries: Tensor, memory: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Attend from `[batch, steps, size]` to `[batch, cells, size]`.

        Returns the contexts, which are zero for an empty memory, and the weights as
        `[batch, heads, steps, cells]`.
        """
        by_head, shape = (self.heads, -1), queries.shape
        # The heads come first for the projections, and the batch first for the attention.
        queries = self.query(queries).flatten(0, 1).unflatten(1, by_head).transpose(0, 1)
        queries = queries / math.sqrt(queries.shape[-1]) @ self.key.weight.unflatten(0, by_head)
        scores = queries.unflatten(1, shape[:2]).transpose(0, 1).flatten(1, 2) @ memory.mT
        mask = mask[:, None]
        weights = scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim=-1) * mask
        mixed = (weights @ memory).unflatten(1, by_head).transpose(0, 1).flatten(1, 2)
        values = mixed @ self.value.weight.unflatten(0, by_head).mT
        contexts = self.output(values.transpose(0, 1).reshape(shape) + self.value.bias)
        return contexts * mask.any(dim=-1, keepdim=True), weights.unflatten(1, by_head)


class Readout(nn.Module):
    """Scores classes with one linear map (equation 6), after a hidden layer if configured."""

    def __init__(self, config: AttributeConfig, size: int, classes: int, bias: bool = True) -> None:
        super().__init__()
        self.hidden = nn.Sequential()
        if config.readout_size:
            self.hidden.extend(
                [Linear(size, config.readout_size), nn.GELU(), nn.Dropout(config.dropout)]
            )
        self.output = Linear(config.readout_size or size, classes, bias=bias)

    def forward(self, states: Tensor) -> Tensor:
        return self.output(self.hidden(states))
