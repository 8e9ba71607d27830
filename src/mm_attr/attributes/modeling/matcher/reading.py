"""What the frozen encoders make of a batch of products."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_attr.attributes.configuration import INPUTS
from mm_attr.encoders.sentences import TEXT_PARTS, SentenceNetwork
from mm_attr.encoders.towers.base import BLOCKS, PhotoHalf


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
        gram_ids: `[batch, grams]`, as is `gram_zones`.
    """

    photos: Tensor
    sentences: Tensor
    gram_ids: Tensor
    gram_zones: Tensor

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, rows: Tensor | slice) -> Reading:
        return Reading(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def empty(cls, products: int, photo: PhotoHalf | None, text: SentenceNetwork | None) -> Reading:
        """What these encoders make of products that have nothing."""
        grams = torch.zeros(products, 1, dtype=torch.int32)
        photos = torch.zeros(products, photo.size if photo else BLOCKS)
        return cls(
            photos, torch.zeros(products, TEXT_PARTS, text.size if text else 1), grams, grams.byte()
        )

    @classmethod
    def join(cls, parts: Sequence[Reading]) -> Reading:
        def joined(tensors: list[Tensor]) -> Tensor:
            width = max(tensor.shape[-1] for tensor in tensors)
            return torch.cat([functional.pad(x, (0, width - x.shape[-1])) for x in tensors])

        return cls(*(joined([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def to(self, device: torch.device) -> Reading:
        return Reading(*(getattr(self, field.name).to(device) for field in fields(self)))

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

    def only(self, inputs: str) -> Reading:
        if inputs == "image":
            return replace(
                self,
                sentences=self.sentences * 0,
                gram_ids=self.gram_ids[:, :1] * 0,
                gram_zones=self.gram_zones[:, :1],
            )
        return replace(self, photos=self.photos * 0) if inputs == "text" else self
