"""Batches of products for the trainer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.catalogue.photos.opening import try_photos
from mm_attr.encoders.cache import FeatureCache
from mm_attr.encoders.extraction import KEY_COLUMN
from mm_attr.encoders.pixels import zeros_where_absent
from mm_attr.schema.problems import Problems

REFERENCES = "references"


@dataclass
class AttributeCollator:
    """Encodes products, taking photo features from `cache` if there is one.

    The batch also carries the labels as text, because an unseen label has no id and must still
    count as wrong.
    """

    processor: AttributeProcessor
    inputs: str = "both"
    cache: FeatureCache | None = None
    augment: bool = False
    problems: Problems = field(default_factory=Problems)

    def __call__(self, products: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        labels = [product["labels"] for product in products]
        texts = None if self.inputs == "image" else [product["text"] for product in products]
        batch = dict(self.processor(text=texts, labels=labels))
        if self.inputs != "text":
            batch |= self._photos(products)
        return batch | {REFERENCES: labels}

    def _photos(self, products: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        if self.cache is None:
            load = partial(self.processor.load_photo, augment=self.augment)
            photos = [product["image"] for product in products]
            # Random crops draw from one generator, so threads would make them unrepeatable.
            loaded = try_photos(load, photos, threads=not self.augment)
            usable = self.problems.without_errors(loaded)
            sources = [
                photo if fitted else None for photo, fitted in zip(photos, usable, strict=True)
            ]
            return self.processor.encode_photos(usable) | self.processor.encode_for_tower(sources)
        keys = [product[KEY_COLUMN] for product in products]
        present = torch.tensor([key is not None for key in keys])
        if not present.any():
            return self.processor.encode_photos([None] * len(keys))
        features = zeros_where_absent(self.cache.read([key for key in keys if key]), present)
        return {"image_features": features, "image_mask": present}
