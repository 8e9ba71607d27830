"""Turning a score for each whole value into scores for the steps of a chain."""

import torch
from torch import Tensor, nn

from mm_attr.schema.chain import Schema


class LabelScorer(nn.Module):
    """The base of the members that score a node of a path as the whole path that ends there."""

    is_ending: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        labels, levels = len(schema.labels), [p for p in schema.positions if p.level]
        endings = {position.no_value_id for position in levels}
        self.register_buffer("is_ending", torch.tensor([n in endings for n in range(labels)]))
        self.branches = [
            [pair for pair in link.pairs if pair[1] not in endings]
            for link in reversed(schema.links[: len(levels)])
        ]

    def with_descendants(self, alone: Tensor) -> Tensor:
        """Return `[batch, 2, labels]`: each label's score with its descendants', and alone."""
        masses = alone.double().exp()
        for pairs in self.branches:
            parents, children = torch.tensor(pairs, device=alone.device).T
            masses.index_add_(1, parents, masses[:, children])
        return torch.stack([masses.log().to(alone.dtype), alone], dim=1)

    def step_scores(self, scores: Tensor, previous: Tensor) -> Tensor:
        """Return `[batch, steps, labels]`. A path's ending scores as the node before it does."""
        endings = scores[:, 1].gather(1, previous)
        return torch.where(self.is_ending, endings[..., None], scores[:, :1])
