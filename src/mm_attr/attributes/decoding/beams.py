"""Beam search over a schema's positions, for any back end.

Chains have one length and each step has few labels, so this does far less than `generate`. It
finds the same chains, but stops extending a beam that has become negligible.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from mm_attr.attributes.decoding.constraints import ChainConstraints
from mm_attr.schema.chain import UNKNOWN

NEGLIGIBLE = math.log(1e-3)  # beside the best beam

# Takes each live beam's labels so far, the row of the last call that it extends, and its product.
# Returns its logits for the next position.
Advance = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass
class Beams:
    """`chains` is `[batch, beams, positions]`, best first, and `weights` sum to one over the beams.

    `steps` holds, for each position, `[batch, beams, values]` probabilities given each prefix.
    `given_chances` is `[batch, positions]`: how much of each step's probability, along the best
    chain, the given values leave.
    `members` holds, for each set that the matcher writes, each value's odds of belonging to it.
    """

    chains: Tensor
    weights: Tensor
    steps: list[Tensor]
    given_chances: Tensor
    support: Tensor | None = None  # `[batch]`, from the network
    members: dict[str, Tensor] = field(default_factory=dict)


def search_chains(
    logits: Tensor, advance: Advance, constraints: ChainConstraints, known: Tensor, beams: int
) -> Beams:
    """Start from the first position's logits. All tensors are on the CPU."""
    batch = len(logits)
    chains = torch.full((batch, constraints.length), UNKNOWN)
    totals, first_rows = torch.zeros(batch, 1), torch.arange(batch)[:, None]
    given = known if (known != UNKNOWN).any() else None
    history, live_row = [], torch.arange(batch)
    for step, span in enumerate(constraints.spans):
        scores = constraints.log_probabilities(logits, step, chains, given)
        width, values = totals.shape[1], scores.shape[1]
        candidates = (totals.view(-1, 1) + scores).view(batch, -1)
        totals, best = candidates.topk(min(beams, width * values))
        origins = (best // values + first_rows * width).flatten()
        chains = chains[origins]
        chains[:, step] = best.flatten() % values + span.start
        history.append((scores, origins))
        if step + 1 < constraints.length:
            alive = totals > totals[:, :1] + NEGLIGIBLE
            if given is not None:  # a value known later can revive any beam
                alive |= (given[:, step + 1 :] != UNKNOWN).any(dim=1, keepdim=True)
            alive[:, 0] = True
            totals, alive = totals.masked_fill(~alive, -torch.inf), alive.flatten()
            (rows,) = alive.nonzero(as_tuple=True)
            live = advance(
                chains[rows, : step + 1], live_row[origins[rows]], rows // totals.shape[1]
            )
            live_row = alive.cumsum(dim=0) - 1  # a dead beam borrows its neighbour's
            logits = live[live_row]

    steps, chances, rows = [], [], torch.arange(len(chains))
    for scores, origins in reversed(history):
        rows = origins[rows]
        own = scores[rows].unflatten(0, (batch, -1))
        steps.append(own.softmax(dim=-1).nan_to_num())
        chances.append(own[:, 0].exp().sum(dim=1))
    chains = chains.unflatten(0, (batch, -1))
    return Beams(chains, totals.softmax(dim=-1), steps[::-1], torch.stack(chances[::-1], dim=1))
