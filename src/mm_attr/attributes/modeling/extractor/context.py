"""Scoring spans by what a fine-tuned encoder makes of their words in context."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_attr.attributes.modeling.extractor import clues
from mm_attr.attributes.modeling.extractor import words as w

WINDOW = 126  # pieces that the encoder reads at once


def has_piece(words: Tensor) -> Tensor:
    return (words[..., w.FIRST_PIECE :] != w.NO_PIECE) & (words[..., w.KEY, None] != 0)


class ContextScorer(nn.Module):
    def __init__(self, attributes: int, size: int, width: int, longest: int) -> None:
        super().__init__()
        self.longest, self.width = longest, width
        self.form = nn.Embedding(2 * w.SHAPES, size)  # the pieces have lost their case and spacing
        self.roles = nn.Linear(size, 3 * width)  # of a first word, a last word and any word
        self.length = nn.Embedding(longest, width)
        self.own = nn.Embedding(attributes, width)
        self.named = nn.Linear(size, width)
        self.nothing = nn.Linear(size, width)
        self.dropout = nn.Dropout(0.1)

    def _states(self, encoder: Any, words: Tensor, marks: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Return the states of each word's first and last pieces. A long text goes in windows."""
        present = has_piece(words)
        texts, numbers, _ = present.nonzero(as_tuple=True)
        sizes = present.sum(2)
        ends = sizes.cumsum(1)
        places = (present.flatten(1).cumsum(1) - 1)[present.flatten(1)]
        windows = (ends[:, -1] + WINDOW - 1) // WINDOW
        first_window = windows.cumsum(0) - windows

        rows, columns = first_window[texts] + places // WINDOW, 1 + places % WINDOW
        lengths = rows.bincount()
        ids = words.new_full((len(lengths), int(lengths.max()) + 2), marks[1])
        forms = torch.zeros_like(ids)
        ids[:, 0], ids[rows, columns] = marks[0], words[..., w.FIRST_PIECE :][present]
        forms[rows, columns] = (2 * words[..., w.SHAPE] + words[..., w.GLUED])[texts, numbers]
        mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None] + 2
        embedded = encoder.get_input_embeddings()(ids) + self.form(forms)
        states = encoder(inputs_embeds=embedded, attention_mask=mask.long()).last_hidden_state

        def at(places: Tensor) -> Tensor:
            places = places.clamp(max=ends[:, -1:] - 1)
            rows = first_window[:, None] + places // WINDOW
            return functional.embedding(
                rows * ids.shape[1] + 1 + places % WINDOW, states.flatten(0, 1)
            )

        return at(ends - sizes), at(ends - 1)

    def forward(
        self, encoder: Any, words: Tensor, marks: Sequence[int], names: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return `[texts, words, longest, attributes]`, and `[texts, attributes]` for no span."""
        first, last = self._states(encoder, words, marks)
        states = self.dropout((first + last) / 2)
        opening, closing, inside = self.roles(states).float().chunk(3, dim=-1)
        spans = (
            opening[:, :, None]
            + clues.over_spans(closing, self.longest)
            + clues.span_means(inside, self.longest)
            + self.length.weight
        )
        is_word = words[..., w.KEY, None] != 0
        whole = self.nothing((states * is_word).sum(1) / is_word.sum(1))
        queries = self.own.weight + self.named(names)
        return functional.gelu(spans) @ queries.T, whole @ queries.T
