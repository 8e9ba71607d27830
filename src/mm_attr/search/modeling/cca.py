"""Regularised canonical correlation analysis (section 4.3)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mm_attr.search.modeling.method import Method, Pairs, Texts, project, standardised, standardiser

RIDGES, SIZES, NEIGHBOURS = (0.1, 1.0, 4.0), (16, 32, 64, 128), (10, 40)
BLOCK_ROWS = 4096


@dataclass
class Covariances:
    """Of texts `t` and images `i`, within and across the two views."""

    tt: Tensor
    ii: Tensor
    ti: Tensor
    text_mean: Tensor

    @classmethod
    def of(
        cls, bags: sparse.csr_array, photos: Tensor, scaling: Mapping[str, Tensor]
    ) -> Covariances:
        rows, width = photos.shape
        text_mean = torch.from_numpy(np.asarray(bags.mean(axis=0))).float()
        tt = torch.from_numpy((bags.T @ bags).toarray()).float() / rows
        ii, ti = torch.zeros(width, width), torch.zeros(len(tt), width)
        photo_mean = torch.zeros(width)
        for start in range(0, rows, BLOCK_ROWS):
            block = standardised(photos[start : start + BLOCK_ROWS], scaling)
            ii.addmm_(block.T, block, alpha=1 / rows)
            ti += project(bags[start : start + BLOCK_ROWS].T.tocsr(), block) / rows
            photo_mean += block.sum(dim=0) / rows
        return cls(
            tt - text_mean.outer(text_mean),
            ii - photo_mean.outer(photo_mean),
            ti - text_mean.outer(photo_mean),
            text_mean,
        )

    def directions(
        self, text_ridge: float, photo_ridge: float, size: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return U, V and their correlations. A ridge is a share of its view's mean variance."""
        text_root, photo_root = _root(self.tt, text_ridge), _root(self.ii, photo_ridge)
        solve = torch.linalg.solve_triangular
        whitened = solve(photo_root, solve(text_root, self.ti, upper=False).T, upper=False).T
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            left, values, right = torch.svd_lowrank(whitened, min(2 * size, *whitened.shape), 4)
        u = solve(text_root.T, left[:, :size], upper=True)
        return u, solve(photo_root.T, right[:, :size], upper=True), values[:size]


def _root(covariance: Tensor, ridge: float) -> Tensor:
    ridged = covariance.clone()
    ridged.diagonal().add_(ridge * covariance.diagonal().mean() + 1e-6)
    return torch.linalg.cholesky(ridged)


class Cca(Method):
    """Texts and photos are compared by the cosine of their projections."""

    name = "cca"

    @classmethod
    def candidates(cls, pairs: Pairs, seed: int) -> Iterator[Cca]:
        scaling = standardiser(pairs.photos)
        covariances = Covariances.of(pairs.texts.terms, pairs.photos, scaling)
        for ridge in RIDGES:
            u, v, _ = covariances.directions(ridge, ridge, max(SIZES))
            for size, neighbours in product(SIZES, NEIGHBOURS):
                weights = {"u": u[:, :size], "v": v[:, :size], "text_mean": covariances.text_mean}
                yield cls(
                    scaling | weights, {"ridge": ridge, "size": size, "neighbours": neighbours}
                )

    def embed_texts(self, texts: Texts) -> Tensor:
        u = self.weights["u"]
        return functional.normalize(project(texts.terms, u) - self.weights["text_mean"] @ u)

    def embed_photos(self, features: Tensor) -> Tensor:
        return functional.normalize(standardised(features, self.weights) @ self.weights["v"])

    def term_scores(self, features: Tensor, known_texts: Callable[[], Texts]) -> Tensor:
        """Each photo takes the terms of its nearest texts (section 4.4)."""
        texts = known_texts()
        similarities = self.embed_photos(features) @ self.embed_texts(texts).T
        nearest = similarities.topk(min(self.settings["neighbours"], similarities.shape[1]))
        votes = torch.zeros_like(similarities).scatter(1, nearest.indices, nearest.values)
        return torch.from_numpy(votes.numpy() @ (texts.terms > 0)).float()
