"""How alike a product and each labelled product are."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.modeling.matcher.reading import Fitted, Reading
from mm_attr.encoders.towers.base import BLOCKS
from mm_attr.encoders.weights import Tensors

VIEWS = ("texture", "look", "subject", "meaning", "wording")
SHARED_KERNELS = ("photos", "texts", "both")
SHARPNESS = 0.5
# Products at least this alike in a view are variants of one another.
SIBLING_COSINES = {"wording": 0.85, "subject": 0.98}
SAME_COSINE, MOST_SIBLINGS = 0.999, 50


class Examples(Fitted):
    """The labelled products in one view, as 8-bit directions from the catalogue's mean."""

    mean: Tensor
    directions: Tensor

    def fit(self, vectors: Tensor, labelled: int) -> None:
        """The first `labelled` rows are kept, and all of them set the mean."""
        # The extra row keeps a lone product from vanishing into its own mean.
        self.keep(mean=vectors.sum(dim=0) / (vectors.any(dim=1).sum() + 1))
        centred = functional.normalize(self._centred(vectors[:labelled]), p=torch.inf)
        self.keep(directions=(127 * centred).round().to(torch.int8))
        self.__dict__.pop("_units", None)

    def _centred(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean) * vectors.any(dim=1, keepdim=True)

    @cached_property
    def _units(self) -> Tensor:
        return functional.normalize(self.directions.float())

    def forward(self, vectors: Tensor | None = None) -> Tensor:
        """Return a `[batch, labelled]` kernel, with zeros where either product lacks the view.

        With no `vectors`, the batch is the labelled products themselves.
        """
        theirs = self._units.to(self.mean.device)
        own = theirs if vectors is None else functional.normalize(self._centred(vectors))
        return (
            (own @ theirs.T)
            .sub_(1)
            .mul_(SHARPNESS)
            .exp_()
            .mul_(own.any(dim=1)[:, None] & theirs.any(dim=1))
        )


def views(reading: Reading, sketch: Tensor) -> Tensors:
    """The `[batch, size]` vectors by which products are compared, whatever the attribute."""
    blocks = functional.normalize(reading.photos.unflatten(1, (BLOCKS, -1)), dim=2).unbind(dim=1)
    return dict(zip(VIEWS, [*blocks, reading.sentences.sum(dim=1), sketch], strict=True))


def shared_kernels(alike: Mapping[str, Tensor]) -> Tensors:
    """Join the views' kernels into those of `SHARED_KERNELS`, and a mask of siblings by view."""
    photos = (alike["texture"] + alike["look"] + 2 * alike["subject"]) / 4
    texts = (alike["meaning"] + 2 * alike["wording"]) / 3
    both = (photos + texts + 2 * photos * texts) / 4 * (photos * texts > 0)
    kernels = {"photos": photos, "texts": texts, "both": both}
    for name, cosine in SIBLING_COSINES.items():
        nearest = alike[name].topk(min(MOST_SIBLINGS, both.shape[1]))
        is_near = nearest.values >= _kernel_at(cosine)
        kernels[name] = torch.zeros_like(both, dtype=torch.bool).scatter_(
            1, nearest.indices, is_near
        )
    return kernels


def _kernel_at(cosine: float) -> float:
    return math.exp(SHARPNESS * (cosine - 1))


class Near(NamedTuple):
    """`[batch, labelled]`, over the inputs that each product of the batch has."""

    likeness: Tensor
    is_sibling: Tensor

    @property
    def is_same(self) -> Tensor:
        return self.likeness >= _kernel_at(SAME_COSINE)


def nearness(shared: Mapping[str, Tensor], reading: Reading) -> Near:
    photo, text = reading.has_photo[:, None], reading.has_text[:, None]
    total = photo * shared["photos"] + text * shared["texts"]
    return Near(
        total / (1 + (photo & text)), (photo & shared["subject"]) | (text & shared["wording"])
    )
