"""Kernel ridge regression, and what it would predict had it not seen a product's group."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

PENALTY = 0.07


class Ridge(NamedTuple):
    """The `[known, values]` solution, and `[rows, values]` predictions that leave rows out."""

    dual: Tensor
    without_family: Tensor
    without_row: Tensor


def families(tied: Tensor) -> list[tuple[list[int], list[int]]]:
    """From a `[rows, rows]` mask, list the rows that leave out more than themselves, and what."""
    found = defaultdict(list)
    for row in (tied.sum(dim=1) > 1).nonzero()[:, 0].tolist():
        found[tuple(tied[row].nonzero()[:, 0].tolist())].append(row)
    return [(rows, list(left_out)) for left_out, rows in found.items()]


def fit_ridge(
    towards: Tensor, known: Tensor, targets: Tensor, tied: Sequence[tuple[list[int], list[int]]]
) -> Ridge:
    """`towards` is the `[rows, known]` kernel, and `tied` comes from `families`.

    Leaving rows out is a low-rank change of the inverse, so nothing is fitted twice.
    """
    if not (targets.numel() and towards.any()):
        return Ridge(
            torch.zeros_like(targets), *targets.new_zeros(2, len(towards), targets.shape[1])
        )
    kernel = towards[known]
    kernel.diagonal().add_(PENALTY)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    dual = inverse @ targets
    fitted = towards @ dual
    alone = fitted.index_copy(0, known, targets - dual / inverse.diagonal()[:, None])
    held_out, places = alone.clone(), {row: place for place, row in enumerate(known.tolist())}
    for rows, left_out in tied:
        if own := [places[row] for row in left_out if row in places]:
            block = inverse[own]
            change = torch.linalg.solve(block[:, own], dual[own])
            held_out[rows] = fitted[rows] - towards[rows] @ block.T @ change
    return Ridge(dual, held_out, alone)
