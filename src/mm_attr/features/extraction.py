"""Running the frozen backbone once over each photo of a dataset."""

from collections.abc import Sequence
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from datasets import Dataset, Value
from tqdm.auto import tqdm

from mm_attr.data.products import column_batches
from mm_attr.features.cache import FeatureCache, photo_key
from mm_attr.images import Photo, PhotoError, photo_bytes, try_photos
from mm_attr.models.backbone import Backbone
from mm_attr.problems import Problems
from mm_attr.processing.processor import AttributeProcessor

KEY_COLUMN = "photo_key"
PIXELS_PER_BATCH = 64 * 80 * 64  # larger batches fall out of the CPU's cache
PHOTOS_PER_TRANSACTION = 512


class FeatureExtractor:
    """Fills a `FeatureCache`, sharing the work among the processes of an accelerate launch."""

    def __init__(
        self, backbone: Backbone, processor: AttributeProcessor, cache: FeatureCache | None = None
    ) -> None:
        self.state = PartialState()
        self.backbone, self.processor = backbone.to(self.state.device), processor
        self.cache = cache or FeatureCache(backbone.fingerprint(), processor.image_size)
        self.extracted = 0

    def add_keys(self, products: Dataset, problems: Problems) -> Dataset:
        """Return `products` with each photo's key in the cache, or None where it is unusable."""
        state = self.state
        shard = products.shard(state.num_processes, state.process_index, contiguous=True)
        results = gather_object(self._extract_all(shard))
        # A machine with a disk of its own still lacks what the other machines extracted.
        with state.local_main_process_first():
            absent = self.cache.missing([key for key in results if isinstance(key, str)])
            if rows := [row for row, key in enumerate(results) if key in absent]:
                self._extract_all(products.select(rows))
        return products.add_column(
            KEY_COLUMN, problems.without_errors(results), feature=Value("string")
        )

    def _extract_all(self, products: Dataset) -> list[str | PhotoError | None]:
        results: list[str | PhotoError | None] = []
        quiet = not self.state.is_local_main_process
        with tqdm(total=len(products), desc="Photo features", disable=quiet) as progress:
            for photos in column_batches(products, "image", PHOTOS_PER_TRANSACTION):
                results += self._extract(photos)
                progress.update(len(photos))
        return results

    def _extract(self, photos: Sequence[Any]) -> list[str | PhotoError | None]:
        keys = try_photos(lambda photo: photo_key(photo_bytes(photo)), photos)
        absent = self.cache.missing([key for key in keys if isinstance(key, str)])
        wanted = {key: photo for key, photo in zip(keys, photos, strict=True) if key in absent}
        loaded = try_photos(self._load, list(wanted.values()))
        usable = dict(result for result in loaded if isinstance(result, tuple))
        self.cache.write(dict(zip(usable, self.features(list(usable.values())), strict=True)))
        self.extracted += len(usable)
        outcomes: dict[Any, str | PhotoError | None] = {
            key: result[0] if isinstance(result, tuple) else result
            for key, result in zip(wanted, loaded, strict=True)
        }
        return [outcomes.get(key, key) for key in keys]

    def _load(self, photo: Photo) -> tuple[str, Any]:
        # The key comes from the very bytes that are decoded, in case the file has just changed.
        content = photo_bytes(photo)
        return photo_key(content), self.processor.load_photo(content, name=photo)

    @torch.no_grad()
    def features(self, loaded: Sequence[Any]) -> list[torch.Tensor]:
        """Run the backbone on results of `AttributeProcessor.load_photo`."""
        height, width = self.processor.image_size
        size = max(16, PIXELS_PER_BATCH // (height * width))
        vectors: list[torch.Tensor] = []
        for start in range(0, len(loaded), size):
            pixels = self.processor.encode_photos(loaded[start : start + size])["pixel_values"]
            vectors.extend(self.backbone(pixels.to(self.state.device)))
        return vectors
