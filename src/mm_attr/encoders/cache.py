"""The features of photos, and of values' names, on disk."""

import hashlib
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mm_attr.catalogue.caches import cache_folder, writing_cache
from mm_attr.encoders.interface import TextEncoder
from mm_attr.errors import InputError
from mm_attr.hub.database import transaction

LOCK_SECONDS = 600
NO_PHOTO_SIZE = (0, 0)
VERSION = 2  # raise when a network's `forward` or the loading of photos changes


def photo_key(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class FeatureCache:
    """Half-precision vectors, in one SQLite file per encoder and photo size.

    Rows are keyed by the photo's content, and the file by the encoder's weights, so nothing is
    ever stale. Transactions let processes share the file, and keep it whole through a kill.
    """

    def __init__(
        self, fingerprint: str, image_size: Sequence[int], folder: Path | None = None
    ) -> None:
        folder = folder or cache_folder("features")
        height, width = image_size
        self.path = folder / f"{fingerprint}-{height}x{width}-v{VERSION}.sqlite"
        with writing_cache(folder), self._connect() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS photos (key TEXT PRIMARY KEY, vector BLOB)"
            )

    def _connect(self) -> AbstractContextManager[sqlite3.Connection]:
        cure = "Free some space or delete that file, or set HF_ASSETS_CACHE to another folder."
        return transaction(
            self.path, f"Cannot use the feature cache {self.path}", cure, LOCK_SECONDS
        )

    def missing(self, keys: Sequence[str]) -> set[str]:
        with self._connect() as database:
            query = "SELECT 1 FROM photos WHERE key = ?"
            return {key for key in keys if not database.execute(query, (key,)).fetchone()}

    def write(self, vectors: Mapping[str, Tensor]) -> None:
        rows = [(key, vector.half().cpu().numpy().tobytes()) for key, vector in vectors.items()]
        with self._connect() as database:
            database.executemany("INSERT OR IGNORE INTO photos VALUES (?, ?)", rows)

    def read(self, keys: Sequence[str]) -> Tensor:
        with self._connect() as database:
            query = "SELECT vector FROM photos WHERE key = ?"
            found = [database.execute(query, (key,)).fetchone() for key in keys]
        if None in found:
            raise InputError(f"{self.path} was cleared during this run. Run the command again.")
        vectors = np.stack([np.frombuffer(vector, dtype=np.float16) for (vector,) in found])
        return torch.from_numpy(vectors).float()


def cached_text_vectors(encoder: TextEncoder, texts: Sequence[str]) -> Tensor:
    """Return `[texts, size]`, encoding only the texts that no earlier run has."""
    cache = FeatureCache(encoder.cache_name, NO_PHOTO_SIZE)
    keys = [photo_key(text.encode()) for text in texts]
    absent = cache.missing(keys)
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key in absent}:
        cache.write(dict(zip(new, encoder.embed_texts(list(new.values())), strict=True)))
    return cache.read(keys)
