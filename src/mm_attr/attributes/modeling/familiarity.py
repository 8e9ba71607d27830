"""How near a product lies to the network's training products."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Familiarity(nn.Module):
    """Keeps the summaries of some training products, for the text and for the photo apart."""

    means: Tensor
    directions: Tensor

    def __init__(self, inputs: int, products: int, size: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(inputs, 1, size))
        self.register_buffer("directions", torch.zeros(inputs, products, size))

    def _apart(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        """Return `[inputs, batch, size]` summaries, and a mask of those that are there."""
        parts = summary.float().unflatten(1, (len(self.means), -1)).transpose(0, 1)
        return parts, parts.any(dim=2, keepdim=True)

    def fit(self, summary: Tensor) -> None:
        parts, present = self._apart(summary)
        self.means = parts.sum(dim=1, keepdim=True) / present.sum(dim=1, keepdim=True).clamp(min=1)
        self.directions = (functional.normalize(parts - self.means, dim=2) * present).contiguous()

    def forward(self, summary: Tensor) -> Tensor:
        """Return `[batch]`: the cosine to the nearest training product, summed over its inputs."""
        parts, present = self._apart(summary)
        cosines = functional.normalize(parts - self.means, dim=2) @ self.directions.float().mT
        return (cosines.amax(dim=2, keepdim=True) * present).sum(dim=0)[:, 0]
