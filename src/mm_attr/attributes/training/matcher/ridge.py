"""Kernel ridge regression, and what it would predict had it not seen a product's group."""

import torch
from torch import Tensor

PENALTY = 0.2


def fit_ridge(kernel: Tensor, targets: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Return the dual solution and the held-out predictions, each like `targets`.

    `kernel` is `[rows, rows]` and `targets` is `[rows, values]`, with zeros in a row that has no
    label. Leaving a group out is a low-rank change of the inverse, so nothing is fitted twice.
    """
    (known,) = targets.any(dim=1).nonzero(as_tuple=True)
    towards = kernel[:, known].double()
    inverse = torch.linalg.inv(towards[known] + PENALTY * torch.eye(len(known)))
    dual = inverse @ targets[known].double()
    held_out, known_groups = towards @ dual, groups[known]
    for group in known_groups.unique():
        rows, own = groups == group, (known_groups == group).nonzero()[:, 0]
        block = inverse[own]
        held_out[rows] -= towards[rows] @ block.T @ torch.linalg.solve(block[:, own], dual[own])
    return torch.zeros_like(targets).index_copy(0, known, dual.float()), held_out.float()
