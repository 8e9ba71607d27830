"""Running a frozen encoder once over each photo of a dataset."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from datasets import Dataset, Value
from PIL import Image
from tqdm.auto import tqdm

from mm_attr.catalogue.dataset import column_batches
from mm_attr.catalogue.photos.opening import photo_bytes, try_photos
from mm_attr.encoders.cache import FeatureCache, content_key
from mm_attr.encoders.interface import PhotoEncoder
from mm_attr.encoders.pixels import load_photo, run_in_batches
from mm_attr.encoders.processes import from_every_process, start_processes
from mm_attr.errors import PhotoError
from mm_attr.schema.problems import Problems
from mm_attr.schema.product import Photo

KEY_COLUMN = "photo_key"
PHOTOS_PER_TRANSACTION = 512


class FeatureExtractor:
    """Fills a `FeatureCache`, sharing the work among the processes of an accelerate launch."""

    def __init__(
        self,
        encoder: PhotoEncoder,
        image_size: Sequence[int],
        device: torch.device | None = None,
        load: Callable[..., Image.Image] = load_photo,
    ) -> None:
        self.load = load
        self.state = start_processes()
        self.device = device or self.state.device
        self.network = encoder.for_inference().to(self.device)
        self.image_size = image_size
        self.encoder = encoder

    @cached_property
    def cache(self) -> FeatureCache:
        return FeatureCache(self.encoder.fingerprint(), self.image_size)

    def add_keys(self, products: Dataset, problems: Problems) -> Dataset:
        """Return `products` with each photo's key in the cache, or None where it is unusable."""
        state = self.state
        shard = products.shard(state.num_processes, state.process_index, contiguous=True)
        results = from_every_process(self._extract_all(shard))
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
                results += self.keys_for(photos)
                progress.update(len(photos))
        return results

    def keys_for(self, photos: Sequence[Any]) -> list[str | PhotoError | None]:
        """Put the photos' features in the cache, and return each one's key or its error."""
        keys = try_photos(lambda photo: content_key(photo_bytes(photo)), photos)
        absent = self.cache.missing([key for key in keys if isinstance(key, str)])
        wanted = {key: photo for key, photo in zip(keys, photos, strict=True) if key in absent}
        loaded = try_photos(self._load, list(wanted.values()))
        usable = dict(result for result in loaded if isinstance(result, tuple))
        if usable:
            with torch.no_grad():
                fitted, batch = list(usable.values()), self.encoder.cpu_batch
                vectors = run_in_batches(self.network, fitted, self.device, batch)
            self.cache.write(dict(zip(usable, vectors, strict=True)))
        outcomes: dict[Any, str | PhotoError | None] = {
            key: result[0] if isinstance(result, tuple) else result
            for key, result in zip(wanted, loaded, strict=True)
        }
        return [outcomes.get(key, key) for key in keys]

    def _load(self, photo: Photo) -> tuple[str, Any]:
        # The key comes from the very bytes that are decoded, in case the file has just changed.
        content = photo_bytes(photo)
        return content_key(content), self.load(content, self.image_size, name=photo)
