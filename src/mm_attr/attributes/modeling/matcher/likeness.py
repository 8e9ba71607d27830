"""How alike a product and each labelled product are."""

from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.modeling.matcher.reading import Fitted, Reading
from mm_attr.encoders.towers.base import BLOCKS
from mm_attr.encoders.weights import Tensors

VIEWS = ("texture", "look", "subject", "meaning", "wording")
SHARED_KERNELS = ("photos", "texts", "both")
SHARPNESS = 0.5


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
    """Join the views' kernels into those of `SHARED_KERNELS`."""
    photos = (alike["texture"] + alike["look"] + 2 * alike["subject"]) / 4
    texts = (alike["meaning"] + 2 * alike["wording"]) / 3
    both = (photos + texts + 2 * photos * texts) / 4 * (photos * texts > 0)
    return {"photos": photos, "texts": texts, "both": both}


def nearness(shared: Mapping[str, Tensor], reading: Reading) -> Tensor:
    """Return `[batch, labelled]`, over the inputs that each product of the batch has."""
    photo, text = reading.has_photo.float()[:, None], reading.has_text.float()[:, None]
    return (photo * shared["photos"] + text * shared["texts"]) / (photo + text).clamp(min=1)
