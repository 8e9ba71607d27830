"""Scoring an attribute's values by their names alone."""

from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.modeling.matcher.reading import Fitted, Reading
from mm_attr.attributes.modeling.matcher.wording import Mentions
from mm_attr.schema.chain import Attribute
from mm_attr.schema.values import path_nodes

# These bring each signal's useful weight near one, so that one penalty suits them all.
PHOTO_SCALE, SENTENCE_SCALE, MENTION_SCALE, OVERLAP_SCALE = 50.0, 10.0, 2.0, 5.0
PLAINNESS_SCALE = 4.0
PARTS = ("title", "head", "last")
USUAL_PARTS = tuple(f"usual {part}" for part in PARTS)

Signals = dict[str, Tensor]


class Names(Fitted):
    """Every signal is `[batch, values]`, or `[values]` if it is the same for all products.

    Attributes:
        sentences: `[values, size]`, each value as the sentence encoder reads it.
        captions: `[captions, size]`, as the photo tower's own text tower reads the values.
        caption_of: `[values]`, each value's row there.
        owners: `[names]`, the value that each name or translation stands for.
        gram_places: `[2, entries]`, a row and a gram. The first `names` rows are for the names'
            words, and the others for their letters.
        gram_weights: `[entries]`, of unit length in each row.
        lengths: `[values]`, the logarithm of each name's number of words.
        plainness: `[values]`, one for a value such as "plain", and minus one for "other".
        usual_photo: `[values]`, the catalogue's mean score, as is `usual_text` for each part.
        popularity: `[values]`, how much of the catalogue its names put on each value's branch.
    """

    sentences: Tensor
    captions: Tensor
    caption_of: Tensor
    owners: Tensor
    gram_places: Tensor
    gram_weights: Tensor
    lengths: Tensor
    plainness: Tensor
    usual_photo: Tensor
    usual_text: Tensor
    popularity: Tensor

    def __init__(self, attribute: Attribute) -> None:
        super().__init__()
        self.attribute = attribute
        self._grams: sparse.csr_array | None = None

    @cached_property
    def _ancestors(self) -> sparse.csr_array:
        """`[values, values]`, with a one for a node itself and for each node above it."""
        place = {value: index for index, value in enumerate(self.attribute.values)}
        links = [(index, place[node]) for v, index in place.items() for node in path_nodes(v)]
        return sparse.csr_array((np.ones(len(links), np.float32), tuple(np.array(links).T)))

    def with_descendants(self, scores: Tensor) -> Tensor:
        if not self.attribute.is_path:
            return scores
        return torch.from_numpy(scores.cpu().numpy() @ self._ancestors).to(scores.device)

    def along_path(self, scores: Tensor) -> Tensor:
        """The mean over each node and its ancestors."""
        if not self.attribute.is_path:
            return scores
        sums = scores.cpu().numpy() @ self._ancestors.T
        return torch.from_numpy(sums).to(scores.device) / self._depths.to(scores.device)

    @cached_property
    def _depths(self) -> Tensor:
        return torch.from_numpy(np.diff(self._ancestors.indptr)).float()

    def branch_share(self, shares: Tensor, floor: float) -> Tensor:
        """The mean logarithm of the share that lies under each node of a value's path."""
        return self.along_path((self.with_descendants(shares) + floor).log())

    def _found(self, grams: sparse.csr_array, power: int) -> tuple[Tensor, Tensor]:
        """Return how much of each value's best name is there, by its words and by its letters."""
        if self._grams is None:
            shape, places = (2 * len(self.owners), grams.shape[0]), self.gram_places.cpu().numpy()
            self._grams = sparse.csr_array((self.gram_weights.cpu().numpy(), tuple(places)), shape)
        found = torch.from_numpy((self._grams.power(power) @ grams).toarray())
        found = found.to(self.owners.device).unflatten(0, (2, -1))
        if len(self.owners) > len(self.lengths):
            best = found.new_zeros(2, len(self.lengths), found.shape[2])
            found = best.scatter_reduce_(1, self.owners[:, None].expand_as(found), found, "amax")
        return found[0].T, found[1].T

    def forward(self, reading: Reading, mentions: Mentions) -> Signals:
        pooled = reading.photos[:, reading.photos.shape[1] - self.captions.shape[1] :]
        photo = (functional.normalize(pooled) @ self.captions.float().T)[:, self.caption_of]
        read = SENTENCE_SCALE * reading.sentences @ self.sentences.float().T
        signals = {
            "photo": PHOTO_SCALE * photo,
            **dict(zip(PARTS, read.unbind(dim=1), strict=True)),
            "usual photo": self.usual_photo * reading.has_photo[:, None],
            **dict(
                zip(USUAL_PARTS, self.usual_text[:, None] * reading.has_text[:, None], strict=True)
            ),
            "popularity": self.popularity,
            "plainness": PLAINNESS_SCALE * self.plainness,
            "overlap": OVERLAP_SCALE * torch.add(*self._found(mentions.weighted, 1)),
        }
        for zone, grams in mentions.zones.items():
            words, letters = self._found(grams, 2)
            signals[f"words in {zone}"] = MENTION_SCALE * words**2
            signals[f"letters in {zone}"] = MENTION_SCALE * letters**3
        # "Navy Blue" in a text says more than the "Blue" inside it.
        signals["long mention"] = MENTION_SCALE * (words > 0.99) * self.lengths
        if self.attribute.is_path:
            signals |= {
                "depth": self._depths.to(photo.device),
                "branch size": self.with_descendants(torch.ones_like(self.lengths)).log(),
                "path's meaning": self.along_path(read.mean(dim=1)),
                "path in head": self.along_path(signals["words in head"]),
                "path in text": self.along_path(signals["words in text"]),
            }
        return signals
