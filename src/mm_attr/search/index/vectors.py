"""Nearest neighbours by inner product, on faiss: exact when small, and in clusters when large."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mm_attr.errors import import_extra

EXACT_LIMIT = 50_000
PROBED_SHARE = 1 / 24
TRAINING_VECTORS_A_CLUSTER = 40


class VectorStore:
    """Vectors under integer ids. Until the first ones are added, it has no faiss index."""

    def __init__(self, file: Path | None = None) -> None:
        self.faiss = import_extra("faiss", "search")
        self.index: Any = None
        if file:
            with open(file, "rb") as source:
                self.index = self.faiss.read_index(self.faiss.PyCallbackIOReader(source.read))

    def write(self, file: Path) -> None:
        file.write_bytes(self.faiss.serialize_index(self.index).data)

    def __len__(self) -> int:
        return self.index.ntotal if self.index else 0

    @property
    def clusters(self) -> int:
        return getattr(self.index, "nlist", 0)

    def add(self, ids: Sequence[int] | np.ndarray, vectors: np.ndarray) -> None:
        if self.index is None:
            metric = self.faiss.METRIC_INNER_PRODUCT
            self.index = self.faiss.index_factory(vectors.shape[1], "IDMap,Flat", metric)
        self.index.add_with_ids(vectors, np.asarray(ids, np.int64))

    def remove(self, ids: Sequence[int]) -> None:
        if ids:
            self.index.remove_ids(self.faiss.IDSelectorBatch(np.asarray(ids, np.int64)))

    def settle(self) -> None:
        """Cluster the vectors past the exact limit, and again each time they grow tenfold."""
        wanted = round(2 * math.sqrt(len(self)))
        if len(self) <= EXACT_LIMIT or wanted < math.sqrt(10) * self.clusters:
            return
        ids, vectors = self._contents()
        metric = self.faiss.METRIC_INNER_PRODUCT
        self.index = self.faiss.index_factory(vectors.shape[1], f"IVF{wanted},Flat", metric)
        self.index.cp.max_points_per_centroid = TRAINING_VECTORS_A_CLUSTER
        self.index.cp.min_points_per_centroid = 1
        self.index.train(vectors)
        self.add(ids, vectors)

    def _contents(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.clusters:
            return self.faiss.vector_to_array(self.index.id_map), self.index.index.reconstruct_n()
        read = import_extra("faiss.contrib.inspect_tools", "search").get_invlist
        ids, codes = zip(*(read(self.index.invlists, n) for n in range(self.clusters)), strict=True)
        return np.concatenate(ids), np.concatenate(codes).view(np.float32)

    def search(
        self, query: np.ndarray, top: int, allowed: np.ndarray | None = None
    ) -> list[tuple[int, float]]:
        """Return the best ids and their scores: `top` of them, whenever that many are allowed."""
        candidates = len(self) if allowed is None else len(allowed)
        if not (top := min(top, candidates)):
            return []
        options = {}
        if allowed is not None:
            mask = np.zeros(allowed.max() + 1, bool)
            mask[allowed] = True
            options["sel"] = self.faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little"))
        # A filter thins out each cluster, so more of them are read.
        usual = math.ceil(self.clusters * min(1, PROBED_SHARE * len(self) / candidates))
        for probes in (usual, self.clusters):
            if self.clusters:
                parameters = self.faiss.SearchParametersIVF(nprobe=probes, **options)
            else:
                parameters = self.faiss.SearchParameters(**options)
            (scores,), (ids,) = self.index.search(query[None], top, params=parameters)
            if ids[-1] >= 0:
                break
        return list(zip(ids.tolist(), scores.tolist(), strict=True))
