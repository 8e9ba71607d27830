"""Running the matcher's frozen encoders on products."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import torch
from PIL import Image
from torch import Tensor

from mm_attr.attributes.modeling.matcher.reading import Reading
from mm_attr.catalogue.photos.opening import try_photos
from mm_attr.encoders.cache import cached_text_vectors
from mm_attr.encoders.extraction import FeatureExtractor
from mm_attr.encoders.grams import gram_tensors
from mm_attr.encoders.pixels import load_product_photo, run_in_batches
from mm_attr.encoders.sentences import TEXT_PARTS, SentenceEncoder, sentence_parts
from mm_attr.encoders.towers.base import PhotoHalf
from mm_attr.errors import PhotoError
from mm_attr.schema.product import MAX_PHOTOS, Photo, Product

MAIN_PHOTO_WEIGHT = 2.0  # the others show details, the back, or a whole outfit


@dataclass
class Reader:
    """With `cached`, a photo or a text that an earlier run read is not encoded again."""

    text: SentenceEncoder | None
    photo: PhotoHalf | None
    image_size: Sequence[int]
    device: torch.device
    cached: bool = True

    @cached_property
    def _extractor(self) -> FeatureExtractor:
        assert self.photo
        return FeatureExtractor(self.photo, self.image_size, self.device, load_product_photo)

    @torch.no_grad()
    def read(self, products: Sequence[Product]) -> tuple[Reading, list[PhotoError | None]]:
        """Return what was read, on the CPU, and for each product the first photo that failed."""
        reading = Reading.empty(len(products), self.photo, self.text.network if self.text else None)
        failures: list[PhotoError | None] = [None] * len(products)
        if self.text:
            texts = [product.text.strip() for product in products]
            parts = [part for text in texts for part in sentence_parts(text)]
            embed = (
                partial(cached_text_vectors, self.text) if self.cached else self.text.embed_texts
            )
            reading.sentences = embed(parts).half().float().unflatten(0, (-1, TEXT_PARTS))
            reading.gram_ids, reading.gram_zones = gram_tensors(texts).values()
        if self.photo:
            photos = [product.photos[:MAX_PHOTOS] for product in products]
            results = iter(self._features([photo for each in photos for photo in each]))
            for row, each in enumerate(photos):
                found = list(islice(results, len(each)))
                failures[row] = next((x for x in found if isinstance(x, PhotoError)), None)
                if usable := [x for x in found if isinstance(x, Tensor)]:
                    reading.photos[row] = usable[0] + sum(usable[1:]) / MAIN_PHOTO_WEIGHT
        return reading, failures

    def _features(self, photos: Sequence[Photo]) -> list[object]:
        """Return each photo's features, or its error."""
        assert self.photo
        if not photos:
            return []
        if self.cached:
            keys = self._extractor.keys_for(photos)
            usable = [key for key in keys if isinstance(key, str)]
            vectors = iter(self._extractor.cache.read(usable) if usable else ())
            return [next(vectors) if isinstance(key, str) else key for key in keys]
        loaded = try_photos(partial(load_product_photo, size=self.image_size), photos)
        if fitted := [photo for photo in loaded if isinstance(photo, Image.Image)]:
            found = run_in_batches(self.photo, fitted, self.device, self.photo.cpu_batch)
            vectors = iter(found.half().float())  # as the cache rounds them
        return [next(vectors) if isinstance(x, Image.Image) else x for x in loaded]
