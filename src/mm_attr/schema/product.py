"""One product, as every layer sees it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from mm_attr.errors import PhotoError

TEXT_SEPARATOR = " | "  # between the columns that make up a product's text
MAX_PHOTOS = 4  # that the matcher reads of one product

# A path or URL, a file's bytes, an undecoded `datasets.Image`, a PIL image, or a failed download.
Photo = str | os.PathLike[str] | bytes | Mapping[str, Any] | Image.Image | PhotoError


@dataclass(frozen=True, slots=True)
class Product:
    """What a catalogue says about one product.

    Attributes:
        photos: The main photo first.
        labels: Each attribute's values, any of which is right. A path is `A > B`.
        blanks: The attributes whose cells may be filled.
        cells: The whole row by column name, where something filters by it.
        hides_photo: The photo lies outside the catalogue's folders, and is never served.
    """

    id: str = ""
    text: str = ""
    photos: Sequence[Photo] = ()
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    blanks: Sequence[str] = ()
    cells: Mapping[str, str] = field(default_factory=dict)
    hides_photo: bool = False

    @property
    def photo(self) -> Photo | None:
        return self.photos[0] if self.photos else None

    @property
    def known(self) -> dict[str, str]:
        """The given values. Of several in a cell, the first stands for them."""
        return {name: values[0] for name, values in self.labels.items() if values and values[0]}


def only_photo(photo: Photo | None) -> tuple[Photo, ...]:
    return (photo,) if photo else ()
