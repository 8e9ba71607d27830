"""What the frozen encoders make of a batch of products, and how alike two products are."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from mm_attr.attributes.configuration import INPUTS
from mm_attr.encoders.towers.base import POOLED_BLOCKS

SKETCH_SIZE = 2048


class Fitted(nn.Module):
    """A module whose tensors are computed in closed form, so their shapes follow the catalogue."""

    def keep(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.clone().contiguous())


@dataclass
class Reading:
    """A product that lacks an input has zeros for it.

    Attributes:
        photos: `[batch, features]`, from a tower, whose pooled vector comes last.
        sentences: `[batch, parts, size]` unit vectors for the parts of the text.
        ngram_ids: `[batch, grams]`, as are `ngram_weights` and the mask `ngram_in_title`.
    """

    photos: Tensor
    sentences: Tensor
    ngram_ids: Tensor
    ngram_weights: Tensor
    ngram_in_title: Tensor

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, rows: Tensor) -> "Reading":
        return Reading(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def has_photo(self) -> Tensor:
        return self.photos.any(dim=1)

    @property
    def has_text(self) -> Tensor:
        return self.sentences.flatten(1).any(dim=1)

    @property
    def evidence(self) -> Tensor:
        """Each product's place in `INPUTS`."""
        with_text = torch.where(self.has_photo, INPUTS.index("both"), INPUTS.index("text"))
        return with_text.where(self.has_text, INPUTS.index("image"))

    def only(self, inputs: str) -> "Reading":
        text, photos = inputs != "image", inputs != "text"
        grams = self.ngram_ids, self.ngram_weights * text, self.ngram_in_title
        return Reading(self.photos * photos, self.sentences * text, *grams)

    def ngram_matrix(self, size: int, title_only: bool) -> sparse.csr_array:
        """Return `[batch, size]`, with a one for each n-gram that is there."""
        present = (self.ngram_weights > 0) & (self.ngram_in_title | (not title_only))
        places = present.nonzero()[:, 0].cpu().numpy(), self.ngram_ids[present].cpu().numpy()
        return sparse.csr_array((np.ones(len(places[0]), np.float32), places), (len(self), size))

    def sketch(self) -> Tensor:
        """Fold the n-grams into `[batch, SKETCH_SIZE]`: angles survive, and the wording doesn't."""
        ids = self.ngram_ids
        signs = 1 - 2 * ((ids * 2654435761 >> 20) & 1)
        folded = torch.zeros(len(self), SKETCH_SIZE, device=ids.device)
        return folded.scatter_add_(1, ids % SKETCH_SIZE, signs * self.ngram_weights.float())


class Examples(Fitted):
    """The labelled products, as unit vectors around the catalogue's mean, in one view of them."""

    mean: Tensor
    vectors: Tensor

    def fit(self, vectors: Tensor, labelled: int) -> None:
        """The first `labelled` rows are kept, and all of them set the mean."""
        present = vectors.any(dim=1)
        # The extra row keeps a lone product from vanishing into its own mean.
        self.keep(mean=vectors.sum(dim=0) / (present.sum() + 1))
        self.keep(vectors=self._centred(vectors[:labelled]).half())

    def _centred(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors - self.mean) * vectors.any(dim=1, keepdim=True)

    def forward(self, vectors: Tensor) -> Tensor:
        """Return a `[batch, labelled]` kernel, with zeros where either product lacks the view."""
        own, theirs = self._centred(vectors).half().float(), self.vectors.float()
        return (own @ theirs.T - 1).exp() * own.any(dim=1, keepdim=True) * theirs.any(dim=1)


def views(reading: Reading) -> dict[str, Tensor]:
    """The `[batch, size]` vectors by which products are compared, whatever the attribute."""
    blocks = functional.normalize(reading.photos.unflatten(1, (POOLED_BLOCKS, -1)), dim=2)
    return {
        "look": blocks[:, 0],  # a middle layer, which still holds colour and texture
        "subject": blocks[:, -1],
        "meaning": reading.sentences.sum(dim=1),
        "wording": reading.sketch(),
    }
