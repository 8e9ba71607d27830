"""A text as a table with a row for each word, which is all that the extractor reads."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
import regex
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mm_attr.attributes.modeling.extractor.measures import measures_of_unit
from mm_attr.schema.product import TEXT_SEPARATOR
from mm_attr.schema.values import fold

# The columns. KEY tells words apart, and is zero in padding. KIND does too, except that all numbers
# are alike. GLUED words have no space before them. FIELD counts the catalogue's columns.
START, END, GLUED, FIELD, KEY, KIND, SHAPE, MEASURE, FIRST_PIECE = range(9)
PIECES, NO_PIECE = 5, -1  # a longer word loses pieces from its middle
PADDING, NUMBER, UPPER, TITLE, LOWER, MIXED, UNCASED, JOINER, STOP, BRACKET, SIGN, BAR = range(12)
SHAPES = BAR + 1
MAX_WORDS = 3000

# A script without spaces has a word for each character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
NUMERAL = r"\d+(?:[.,]\d+)*"
WORD = regex.compile(
    rf"[{_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+|{NUMERAL}|\S", regex.V1
)
_MARKS = {
    **dict.fromkeys("-/&+'\u2019_", JOINER),
    **dict.fromkeys(",.;:!?\u2013\u2014\u3001\u3002\u2022", STOP),
    **dict.fromkeys("()[]\u3010\u3011\u300c\u300d", BRACKET),
    TEXT_SEPARATOR.strip(): BAR,
}

Words = NDArray[np.int64]


def spaced(text: str) -> str:
    """Reduce a text to its words between spaces, so that `500ml` is found by `500 ML`."""
    return f" {' '.join(map(fold, WORD.findall(text)))} "


@lru_cache(maxsize=200_000)
def word_key(word: str) -> int:
    data = fold(word).encode(errors="replace")
    return 1 + int.from_bytes(hashlib.blake2b(data, digest_size=7).digest())


def _shape(word: str) -> int:
    if word[0].isdecimal():
        return NUMBER
    if not word[0].isalpha():
        return _MARKS.get(fold(word), SIGN)
    cases = {UPPER: word.isupper(), TITLE: word.istitle(), LOWER: word.islower()}
    return next((c for c, has in cases.items() if has), UNCASED if word == word.lower() else MIXED)


class WordReader:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._described = lru_cache(maxsize=200_000)(self._describe)

    def _describe(self, word: str) -> tuple[int, ...]:
        pieces = self.tokenizer.encode(fold(word), add_special_tokens=False).ids or [0]
        pieces = pieces[:-1][: PIECES - 1] + pieces[-1:]
        shape = _shape(word)
        return (
            *(word_key(word), word_key("0" if shape == NUMBER else word), shape),
            *(measures_of_unit(fold(word)), *pieces, *[NO_PIECE] * (PIECES - len(pieces))),
        )

    def read(self, text: str, most: int = MAX_WORDS) -> Words:
        rows = [
            (*found.span(), 0, 0, *self._described(found[0]))
            for found in islice(WORD.finditer(text), most)
        ]
        words = np.array(rows, dtype=np.int64).reshape(-1, FIRST_PIECE + PIECES)
        words[1:, GLUED] = words[1:, START] == words[:-1, END]
        words[:, FIELD] = (words[:, SHAPE] == BAR).cumsum()
        return words


def places_of(value: Words, text: Words) -> list[int]:
    """Return each word of the text at which the value starts."""
    if not len(value):
        return []
    keys, wanted = text[:, KEY], value[:, KEY].tolist()
    starts = np.flatnonzero(keys == wanted[0]).tolist()
    return [start for start in starts if keys[start : start + len(wanted)].tolist() == wanted]


def padded(texts: Sequence[Words]) -> Tensor:
    """Return `[texts, words, columns]`."""
    return pad_sequence([torch.from_numpy(words) for words in texts], batch_first=True)
