"""What the ways of joining photos and words have in common."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mm_attr.encoders.backbone import feature_statistics

SCALED_ROWS = 5000


@dataclass
class Texts:
    """Counts of vocabulary terms and of all words and pairs, and SigLIP's vectors on request."""

    terms: sparse.csr_array
    grams: sparse.csr_array
    pretrained: Callable[[Any], Tensor] | None = None


@dataclass
class Pairs:
    """Products' texts and photo features. Products with one `text_id` share their text.

    `emphasis` says how much each photo feature should count once it is standardised.
    """

    texts: Texts
    photos: Tensor
    text_ids: Tensor
    emphasis: Tensor


@dataclass
class Method:
    """Maps texts and photos into one space, in which a larger inner product is a better match."""

    name: ClassVar[str]

    weights: Mapping[str, Tensor] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def candidates(cls, pairs: Pairs, seed: int) -> Iterator[Method]:
        """Yield fitted models, of which validation products choose one."""
        raise NotImplementedError

    def embed_texts(self, texts: Texts) -> Tensor:
        raise NotImplementedError

    def embed_photos(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def embed_photo_queries(self, features: Tensor) -> Tensor:
        return self.embed_photos(features)

    def term_scores(self, features: Tensor, known_texts: Callable[[], Texts]) -> Tensor:
        """Score `[photos, terms]`. A method with no weights for terms reads `known_texts`."""
        raise NotImplementedError


class ZeroShot(Method):
    """SigLIP as it was published."""

    name = "zero-shot"

    def embed_texts(self, texts: Texts) -> Tensor:
        assert texts.pretrained
        return texts.pretrained(slice(None))

    def embed_photos(self, features: Tensor) -> Tensor:
        return functional.normalize(features[:, -self.settings["size"] :])


def standardiser(features: Tensor) -> dict[str, Tensor]:
    mean, spread = feature_statistics(features[:: len(features) // SCALED_ROWS + 1].float())
    return {"mean": mean, "scale": 1 / spread}


def standardised(features: Tensor, weights: Mapping[str, Tensor]) -> Tensor:
    return (features.float() - weights["mean"]) * weights["scale"]


def project(bags: sparse.csr_array, table: Tensor, dropout: float = 0.0) -> Tensor:
    """Multiply sparse rows by a matrix, perhaps leaving out a share of their entries."""
    ids, starts = torch.tensor(bags.indices).long(), torch.tensor(bags.indptr[:-1]).long()
    shares = functional.dropout(torch.tensor(bags.data).float(), dropout)
    return functional.embedding_bag(ids, table, starts, mode="sum", per_sample_weights=shares)
