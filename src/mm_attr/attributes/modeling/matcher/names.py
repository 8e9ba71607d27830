"""Scoring an attribute's values by their names alone."""

from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from mm_attr.attributes.modeling.matcher.reading import Fitted, Reading
from mm_attr.schema.chain import Attribute
from mm_attr.schema.values import path_nodes

# These bring each signal's useful weight near one, so that one penalty suits them all.
PHOTO_SCALE, SENTENCE_SCALE, MENTION_SCALE = 50.0, 10.0, 2.0

Signals = dict[str, Tensor]


class Names(Fitted):
    """Every signal is `[batch, values]`, or `[values]` if it is the same for all products.

    Attributes:
        sentences: `[values, size]`, each name as the sentence encoder reads it.
        captions: `[values, size]`, each name as the photo tower's own text tower reads it.
        gram_places: `[2, entries]`, an n-gram and a column. The first `values` columns are for the
            names' words, and the others for their letters.
        gram_shares: `[entries]`, how much of that column the n-gram is.
        lengths: `[values]`, the logarithm of each name's number of words.
        usual_photo: `[values]`, the catalogue's mean score, as is `usual_text`.
        popularity: `[values]`, how much of the catalogue its names put on each value's branch.
    """

    sentences: Tensor
    captions: Tensor
    gram_places: Tensor
    gram_shares: Tensor
    lengths: Tensor
    usual_photo: Tensor
    usual_text: Tensor
    popularity: Tensor

    def __init__(self, attribute: Attribute, ngrams: int) -> None:
        super().__init__()
        self.attribute, self.ngrams = attribute, ngrams

    @cached_property
    def _ancestors(self) -> sparse.csr_array:
        """`[values, values]`, with a one for a value itself and for each node above it."""
        values, is_path = self.attribute.values, self.attribute.is_path
        place = {value: index for index, value in enumerate(values)}
        links = [(place[v], place[n]) for v in values for n in (path_nodes(v) if is_path else [v])]
        return sparse.csr_array((np.ones(len(links), np.float32), tuple(np.array(links).T)))

    @cached_property
    def _grams(self) -> sparse.csr_array:
        places, shape = self.gram_places.cpu().numpy(), (self.ngrams, 2 * len(self.lengths))
        return sparse.csr_array((self.gram_shares.cpu().numpy(), tuple(places)), shape)

    def with_descendants(self, scores: Tensor) -> Tensor:
        return scores.new_tensor(scores.cpu().numpy() @ self._ancestors)

    def with_ancestors(self, scores: Tensor) -> Tensor:
        return scores.new_tensor(scores.cpu().numpy() @ self._ancestors.T)

    @property
    def depths(self) -> Tensor:
        return self.with_ancestors(torch.ones_like(self.lengths))

    def branch_share(self, shares: Tensor, floor: float) -> Tensor:
        """The mean logarithm of the share that lies under each node of a value's path."""
        return self.with_ancestors((self.with_descendants(shares) + floor).log()) / self.depths

    def forward(self, reading: Reading) -> Signals:
        pooled = reading.photos[:, reading.photos.shape[1] - self.captions.shape[1] :]
        photo = torch.nn.functional.normalize(pooled) @ self.captions.float().T
        title, second, last = (reading.sentences @ self.sentences.float().T).unbind(dim=1)
        signals = {
            "photo": PHOTO_SCALE * photo,
            "title": SENTENCE_SCALE * title,
            "second": SENTENCE_SCALE * second,
            "last": SENTENCE_SCALE * last,
            "usual photo": self.usual_photo * reading.has_photo[:, None],
            "usual text": self.usual_text * reading.has_text[:, None],
            "popularity": self.popularity,
            "depth": self.depths,
        }
        for part in ("title", "text"):
            found = reading.ngram_matrix(self.ngrams, part == "title") @ self._grams
            words, letters = photo.new_tensor(found.toarray()).chunk(2, dim=1)
            signals[f"words in {part}"] = MENTION_SCALE * words**2
            signals[f"letters in {part}"] = MENTION_SCALE * letters**3
        # "Navy Blue" in a text says more than the "Blue" inside it.
        return signals | {"long mention": MENTION_SCALE * (words > 0.99) * self.lengths}

    def shortlist(self, catalogue: Reading, size: int) -> Tensor:
        """Return the values that come closest to being some product's best match by its text."""
        scores = catalogue.sentences.mean(dim=1) @ self.sentences.float().T
        scores = (SENTENCE_SCALE * scores[catalogue.has_text] + self.popularity / 2).log_softmax(1)
        return scores.logsumexp(dim=0).topk(size).indices
