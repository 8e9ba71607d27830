"""The vectors of photos and texts, on disk."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mm_attr.catalogue.caches import cache_folder, writing_cache
from mm_attr.encoders.interface import TextEncoder
from mm_attr.errors import InputError
from mm_attr.hub.database import transaction

LOCK_SECONDS = 600
LIMIT_VARIABLE, DEFAULT_LIMIT_MB = "MM_ATTR_CACHE_MB", 2000
VERSION = 2  # raise when a network's `forward` or the loading of photos changes


def content_key(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class FeatureCache:
    """One encoder's half-precision vectors, in the SQLite file that all encoders share.

    A row is keyed by its photo's or text's content and the encoder's weights, so nothing is ever
    stale. Transactions let processes share the file, and keep it whole through a kill.
    """

    def __init__(
        self, fingerprint: str, image_size: Sequence[int] = (), folder: Path | None = None
    ) -> None:
        folder = folder or cache_folder("features")
        self.path = folder / "vectors.sqlite"
        self.encoder = content_key(repr([fingerprint, *image_size, VERSION]).encode())
        with writing_cache(folder), self._connect() as database:
            database.execute("PRAGMA auto_vacuum = FULL")
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors "
                "(encoder TEXT, key TEXT, day INTEGER, vector BLOB, UNIQUE (encoder, key))"
            )

    def _connect(self) -> AbstractContextManager[sqlite3.Connection]:
        cure = "Free some space or delete that file, or set HF_ASSETS_CACHE to another folder."
        return transaction(
            self.path, f"Cannot use the feature cache {self.path}", cure, LOCK_SECONDS
        )

    def missing(self, keys: Sequence[str]) -> set[str]:
        """Return the keys that it lacks. The others count as used today."""
        where, today = "WHERE encoder = ? AND key = ?", _today()
        with self._connect() as database:
            query = f"SELECT day FROM vectors {where}"
            days = {key: database.execute(query, (self.encoder, key)).fetchone() for key in keys}
            older = [(today, self.encoder, k) for k, day in days.items() if day and day[0] < today]
            if older:
                database.executemany(f"UPDATE vectors SET day = ? {where}", older)
        return {key for key, day in days.items() if not day}

    def write(self, vectors: Mapping[str, Tensor]) -> None:
        rows = [
            (self.encoder, key, _today(), vector.half().cpu().numpy().tobytes())
            for key, vector in vectors.items()
        ]
        with self._connect() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?, ?)", rows)
        self._trim()

    def _trim(self) -> None:
        """Drop what was used longest ago. A run since yesterday may still need its rows."""
        if (excess := self.path.stat().st_size - _limit_bytes()) > 0:
            with self._connect() as database:
                database.execute(
                    "DELETE FROM vectors WHERE rowid IN (SELECT id FROM (SELECT rowid AS id, "
                    "sum(length(vector)) OVER (ORDER BY day, rowid) - length(vector) AS before "
                    "FROM vectors WHERE day < ?) WHERE before < ?)",
                    (_today() - 1, excess),
                )

    def read(self, keys: Sequence[str]) -> Tensor:
        with self._connect() as database:
            query = "SELECT vector FROM vectors WHERE encoder = ? AND key = ?"
            found = [database.execute(query, (self.encoder, key)).fetchone() for key in keys]
        if None in found:
            raise InputError(f"{self.path} was cleared during this run. Run the command again.")
        vectors = np.stack([np.frombuffer(vector, dtype=np.float16) for (vector,) in found])
        return torch.from_numpy(vectors).float()

    def text_vectors(self, texts: Sequence[str], embed: Callable[[list[str]], Tensor]) -> Tensor:
        """Return `[texts, size]`, embedding only the texts that no earlier run has."""
        keys = [content_key(text.encode()) for text in texts]
        absent = self.missing(keys)
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key in absent}:
            self.write(dict(zip(new, embed(list(new.values())), strict=True)))
        return self.read(keys)


def cached_text_vectors(encoder: TextEncoder, texts: Sequence[str]) -> Tensor:
    return FeatureCache(encoder.cache_name).text_vectors(texts, encoder.embed_texts)


def _today() -> int:
    return date.today().toordinal()


def _limit_bytes() -> float:
    try:
        return 1e6 * float(os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT_MB)
    except ValueError:
        raise InputError(f"Set {LIMIT_VARIABLE} to a number of megabytes, or unset it.") from None
