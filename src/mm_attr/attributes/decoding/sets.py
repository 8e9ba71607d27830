"""The likeliest sets, from each value's odds of belonging."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from mm_attr.schema.values import NO_VALUE, set_text

DOUBTFUL = 4  # values, which are tried both in a set and out of it
MOST_ODDS = 30.0


def likeliest_sets(
    values: Sequence[str], odds: Tensor, count: int
) -> list[list[tuple[str, float]]]:
    """Return for each row of `[batch, values]` odds up to `count` sets, with their whole chances.

    No set is empty: whether a product has any value is for the chain to say.
    """
    odds = odds.double().clamp(-MOST_ODDS, MOST_ODDS)
    if NO_VALUE in values:
        odds[:, values.index(NO_VALUE)] = -2 * MOST_ODDS
    costs, doubtful = odds.abs().topk(min(DOUBTFUL, len(values)), largest=False)
    flips = torch.arange(2 ** costs.shape[1])[:, None] >> torch.arange(costs.shape[1]) & 1
    not_empty = -functional.logsigmoid(-odds).sum(dim=1, keepdim=True).expm1()
    best = functional.logsigmoid(odds.abs()).sum(dim=1, keepdim=True)
    chances, order = ((best - costs @ flips.T.double()).exp() / not_empty).sort(descending=True)

    results, toggles = [], flips.tolist()
    for row, places in enumerate(doubtful.tolist()):
        likely, found = set((odds[row] > 0).nonzero()[:, 0].tolist()), []
        for chance, option in zip(chances[row].tolist(), order[row].tolist(), strict=True):
            chosen = likely ^ {p for p, flip in zip(places, toggles[option], strict=True) if flip}
            if members := sorted(filter(None, (values[place] for place in chosen))):
                found.append((set_text(members), min(1.0, chance)))
        results.append(found[:count])
    return results
