"""Kernel ridge regression, and what it would predict had it not seen a product's group."""

from collections import defaultdict

import torch
from torch import Tensor

PENALTY = 0.07


def fit_ridge(
    towards: Tensor, known: Tensor, targets: Tensor, groups: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the `[known, values]` dual solution, and `[rows, values]` held-out predictions.

    `towards` is the `[rows, known]` kernel, and `targets` is `[known, values]`. Leaving a group
    out is a low-rank change of the inverse, so nothing is fitted twice.
    """
    if not (targets.numel() and towards.any()):
        return torch.zeros_like(targets), targets.new_zeros(len(towards), targets.shape[1])
    kernel = towards[known]
    kernel.diagonal().add_(PENALTY)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    dual = inverse @ targets
    held_out = towards @ dual
    held_out[known] = targets - dual / inverse.diagonal()[:, None]  # right for a group of one

    members, places = defaultdict(list), {row: place for place, row in enumerate(known.tolist())}
    for row, group in enumerate(groups.tolist()):
        members[group].append(row)
    for rows in members.values():
        if len(rows) > 1 and (own := [places[row] for row in rows if row in places]):
            block = inverse[own]
            change = torch.linalg.solve(block[:, own], dual[own])
            held_out[rows] = towards[rows] @ dual - towards[rows] @ block.T @ change
    return dual, held_out
