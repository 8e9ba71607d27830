"""Beam search over a schema's positions, for any back end.

Chains have one length and each step has few labels, so this does far less than `generate`. It
finds the same chains.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from mm_attr.decoding.constraints import ChainConstraints
from mm_attr.schema import UNKNOWN

# Takes each beam's newest label and the row of the beam that it extends, and returns its logits.
Advance = Callable[[Tensor, Tensor], Tensor]


@dataclass
class Beams:
    """`chains` is `[batch, beams, positions]`, best first, and `weights` sum to one over the beams.

    `steps` holds, for each position, `[batch, beams, values]` probabilities given each prefix.
    """

    chains: Tensor
    weights: Tensor
    steps: list[Tensor]


def search_chains(
    logits: Tensor, advance: Advance, constraints: ChainConstraints, known: Tensor, beams: int
) -> Beams:
    """Start from the first step's `[batch, labels]` logits. All tensors are on the CPU."""
    batch = len(logits)
    chains = torch.full((batch, constraints.length), UNKNOWN)
    totals, first_rows = torch.zeros(batch, 1), torch.arange(batch)[:, None]
    given = known if (known != UNKNOWN).any() else None
    history = []
    for step, span in enumerate(constraints.spans):
        scores = constraints.log_probabilities(logits[:, span], step, chains, given)
        width, values = totals.shape[1], scores.shape[1]
        candidates = (totals.view(-1, 1) + scores).view(batch, -1)
        totals, best = candidates.topk(min(beams, width * values))
        origins = (best // values + first_rows * width).flatten()
        chains = chains[origins]
        chains[:, step] = best.flatten() % values + span.start
        history.append((scores, origins))
        if step + 1 < constraints.length:
            logits = advance(chains[:, step], origins)

    steps, rows = [], torch.arange(len(chains))
    for scores, origins in reversed(history):
        rows = origins[rows]
        steps.append(scores[rows].softmax(dim=-1).nan_to_num().unflatten(0, (batch, -1)))
    return Beams(chains.unflatten(0, (batch, -1)), totals.softmax(dim=-1), steps[::-1])
