"""Running SigLIP's photo tower on fewer and fewer tokens (Bolya et al. 2023, token merging).

Most of a product's photo is background or one fabric, so many of its patches say the same.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# The share of the patches that is left at each depth of the tower. Fewer costs accuracy.
DEPTHS, SHARES = (1 / 12, 3 / 12, 6 / 12, 1), (0.715, 0.55, 0.42, 0.245)


def merged_layers(vision: Any, pixels: Tensor) -> Iterator[Tensor]:
    """Yield each layer's `[batch, tokens, size]` states, and last the pooled `[batch, 1, size]`."""
    states = vision.embeddings(pixels)
    sizes, patches = states.new_ones(*states.shape[:2], 1, dtype=torch.float32), states.shape[1]
    layers = vision.encoder.layers
    for depth, layer in enumerate(layers, start=1):
        attended, keys = _attend(layer.self_attn, layer.layer_norm1(states), sizes)
        wanted = round(patches * float(np.interp(depth / len(layers), DEPTHS, SHARES)))
        states, sizes = _merge(states + attended, sizes, keys, wanted)
        # The exact GELU is quicker on a CPU than the approximation that SigLIP names.
        states = states + layer.mlp.fc2(functional.gelu(layer.mlp.fc1(layer.layer_norm2(states))))
        yield states
    head, states = vision.head, vision.post_layernorm(states)
    probe, bias = head.probe.expand(states.shape[0], -1, -1), sizes[..., 0].log().to(states.dtype)
    pooled = head.attention(probe, states, states, key_padding_mask=bias, need_weights=False)[0]
    yield pooled + head.mlp(head.layernorm(pooled))


def _attend(attention: Any, states: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """A merged token draws as much attention as the patches in it would."""
    queries, keys, values = (
        projection(states).unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
        for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    bias = sizes.log().to(states.dtype)[:, None, None, :, 0]
    attended = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=bias)
    return attention.out_proj(attended.transpose(1, 2).flatten(2)), keys.float().mean(dim=1)


def _merge(states: Tensor, sizes: Tensor, keys: Tensor, wanted: int) -> tuple[Tensor, Tensor]:
    """Fold the even tokens that have the closest keys into their nearest odd ones."""
    count = min(states.shape[1] - wanted, states.shape[1] // 2)
    if count <= 0:
        return states, sizes
    keys = functional.normalize(keys, dim=2)
    likeness, partners = (keys[:, ::2] @ keys[:, 1::2].mT).max(dim=2)
    order = likeness.topk(likeness.shape[1]).indices[..., None]
    folded, kept = order[:, :count], order[:, count:]
    targets = partners[..., None].gather(1, folded)

    def summed(tokens: Tensor) -> Tensor:
        even, odd, width = tokens[:, ::2], tokens[:, 1::2], tokens.shape[2]
        moved = even.gather(1, folded.expand(-1, -1, width))
        odd = odd.scatter_add(1, targets.expand(-1, -1, width), moved)
        return torch.cat([even.gather(1, kept.expand(-1, -1, width)), odd], dim=1)

    totals = summed(sizes)
    return (summed(states * sizes) / totals).to(states.dtype), totals
