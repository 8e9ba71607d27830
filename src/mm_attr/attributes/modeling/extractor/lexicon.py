"""Scoring spans by how often labelled values had the same clues."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_attr.attributes.modeling.extractor import clues
from mm_attr.attributes.modeling.extractor import words as w

# What each count is worth before any training. A row is a clue. The columns are: values of this
# attribute with the clue, whether there is any, their share of its values, values of other
# attributes with it, and the times that it stood in a text besides.
COUNT_PRIOR = (
    (0.3, 0.3, 0.5, -0.1, -0.15),  # the first word
    (0.3, 0.2, 1.0, 0.0, -0.15),  # the word before
    (0.2, 0.3, 1.0, 0.0, -0.1),  # the shapes of those two
    (0.2, 0.3, 1.0, 0.0, -0.1),  # the place in the text
    (0.3, 0.3, 0.5, -0.1, -0.15),  # the last word
    (0.3, 0.2, 1.0, 0.0, -0.15),  # the word after
    (0.2, 0.3, 1.0, 0.0, -0.1),  # the shapes of those two
    (0.4, 0.5, 0.5, -0.3, -0.3),  # any word inside
    (1.0, 1.5, 0.5, -0.3, -0.7),  # the value itself
    (0.3, 0.5, 1.0, 0.0, -0.2),  # the shapes of its words
)
HINT_PRIOR = (-2.0, -1.5, 0.3, -1.5, -1.5, 0.8, -1.5, -0.3, -0.3)
NAMED_PRIOR = (5.0, 7.0)
MEANING_PRIOR = (3.0, 3.0)  # of the attribute's name, and of its values


class Tables(NamedTuple):
    """What the labels showed. The first axis is the fold that was left out.

    Attributes:
        counts: `[folds, 1 + keys, attributes + 1]`. The first row is for an unknown clue, and the
            last column counts a clue wherever it stood.
        totals: `[folds, attributes]`, the labels that stood in their texts.
        meanings: `[folds, attributes, size]`, the mean vector of their words.
    """

    counts: Tensor
    totals: Tensor
    meanings: Tensor

    def to(self, device: torch.device) -> Tables:
        return Tables(*(table.to(device) for table in self))


class Adjusted(nn.Module):
    """Weights that start at a prior, with one correction for all attributes and one for each."""

    def __init__(self, attributes: int, prior: tuple[object, ...]) -> None:
        super().__init__()
        self.prior, shape = prior, torch.tensor(prior, device="cpu").shape
        self.shared = nn.Parameter(torch.zeros(shape))
        self.own = nn.Parameter(torch.zeros(attributes, *shape))

    def forward(self) -> Tensor:
        return self.shared.new_tensor(self.prior) + self.shared + self.own


class Lexicon(nn.Module):
    keys: Tensor
    counts: Tensor
    totals: Tensor
    meanings: Tensor
    name_meanings: Tensor
    usual_meaning: Tensor
    name_keys: Tensor
    measures: Tensor

    def __init__(self, attributes: int, keys: int, size: int, longest: int) -> None:
        super().__init__()
        self.longest = longest
        self.count_weights = Adjusted(attributes, COUNT_PRIOR)
        self.hint_weights = Adjusted(attributes, HINT_PRIOR)
        self.named_weights = Adjusted(attributes, NAMED_PRIOR)
        self.meaning_weights = Adjusted(attributes, MEANING_PRIOR)
        self.register_buffer("keys", torch.zeros(keys, dtype=torch.long))
        self.register_buffer("counts", torch.zeros(1, 1 + keys, attributes + 1))
        self.register_buffer("totals", torch.zeros(1, attributes))
        self.register_buffer("meanings", torch.zeros(1, attributes, size))
        self.register_buffer("name_meanings", torch.zeros(attributes, size))
        self.register_buffer("usual_meaning", torch.zeros(size))
        for name in ("name_keys", "measures"):
            self.register_buffer(name, torch.zeros(attributes, dtype=torch.long))

    @property
    def tables(self) -> Tables:
        return Tables(self.counts, self.totals, self.meanings)

    def rows_of(self, keys: Tensor) -> Tensor:
        rows = torch.searchsorted(self.keys, keys.contiguous()).clamp(max=len(self.keys) - 1)
        return (rows + 1) * (self.keys[rows] == keys)

    def centred(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors - self.usual_meaning, dim=-1)

    def _counted(self, keys: Tensor, first: int, folds: Tensor, tables: Tables) -> Tensor:
        """Score `[texts, ..., clues]` keys for each attribute. A distinct one is weighed once."""
        rows, kinds = tables.counts.shape[1], torch.arange(keys.shape[-1], device=keys.device)
        places = self.rows_of(keys) + rows * folds.view(-1, *[1] * (keys.dim() - 1))
        distinct, back = (places * clues.CLUES + kinds + first).unique(return_inverse=True)
        places, kinds = distinct // clues.CLUES, distinct % clues.CLUES
        counts = tables.counts.flatten(0, 1)[places]
        hits, seen = counts[:, :-1], counts[:, -1:]
        features = [
            *(hits.log1p(), hits.clamp(max=1), hits / (1 + tables.totals[places // rows])),
            (hits.sum(1, keepdim=True) - hits).clamp(min=0).log1p(),
            (seen - hits).clamp(min=0).log1p(),
        ]
        weights = self.count_weights().movedim(1, 0).index_select(0, kinds)
        return functional.embedding(back, (torch.stack(features, -1) * weights).sum(-1))

    def forward(self, words: Tensor, vectors: Tensor, folds: Tensor, tables: Tables) -> Tensor:
        """Return `[texts, words, longest, attributes]`, given a fixed vector for each word."""
        longest = self.longest
        of_words, of_spans = clues.clue_keys(words, longest)
        each = self._counted(of_words, 0, folds, tables)
        opening, closing, inside = (
            each[:, :, part].sum(2) for part in (clues.OPENING, clues.CLOSING, clues.INSIDE)
        )
        by_name, by_values = self.meaning_weights().T[..., None]
        wanted = by_name * self.name_meanings + by_values * tables.meanings[folds]
        is_letters = (words[..., w.SHAPE] < w.JOINER)[..., None]
        inside = inside + is_letters * (self.centred(vectors) @ wanted.mT)
        named = clues.named_hints(words, longest, self.name_keys, self.measures)
        return (
            opening[:, :, None]
            + clues.over_spans(closing, longest)
            + clues.span_means(inside, longest)
            + self._counted(of_spans, clues.WHOLE.start, folds, tables).sum(3)
            + clues.span_hints(words, longest) @ self.hint_weights().T
            + (named * self.named_weights()).sum(-1)
        )
