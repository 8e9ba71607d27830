"""A TF-IDF bag of word and character n-grams, which learns from far fewer rows than a GRU."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

MAX_TEXT_CHARACTERS = 2000
CHARACTER_LENGTHS = range(2, 6)
WORD_MARK = "\t"  # keeps the word "red" apart from the letters in "tailored"


def _words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text[:MAX_TEXT_CHARACTERS]).casefold()
    return re.findall(r"\w+|[^\w\s]", folded)


def _word_grams(words: Sequence[str]) -> list[str]:
    return [WORD_MARK + gram for gram in chain(words, map(" ".join, pairwise(words)))]


def _character_grams(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[i : i + n] for n in CHARACTER_LENGTHS for i in range(len(padded) - n + 1)]


class NgramVocabulary:
    """The commonest n-grams of a catalogue, each with its inverse document frequency."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.weights = dict(weights)
        self._ids = {gram: index for index, gram in enumerate(weights)}
        self._idf = np.array(list(weights.values()), dtype=np.float32)
        self._character_ids = lru_cache(maxsize=100_000)(
            lambda word: self._known_ids(_character_grams(word))
        )

    def __reduce__(self) -> tuple[type, tuple[dict[str, float]]]:
        return type(self), (self.weights,)  # loader workers cannot be sent the cache

    def __len__(self) -> int:
        return len(self.weights)

    @classmethod
    def train(cls, texts: Sequence[str], size: int) -> NgramVocabulary:
        counts: Counter[str] = Counter()
        for words in map(_words, texts):
            counts.update({*_word_grams(words), *chain(*map(_character_grams, words))})
        commonest = sorted(counts, key=lambda gram: (-counts[gram], gram))[:size]
        return cls({gram: round(1 + math.log(len(texts) / counts[gram]), 2) for gram in commonest})

    def _known_ids(self, grams: list[str]) -> list[int]:
        return [self._ids[gram] for gram in grams if gram in self._ids]

    def encode(self, text: str) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Return n-gram ids and weights. Words and characters each have unit length."""
        words = _words(text)
        families = [self._known_ids(_word_grams(words)), chain(*map(self._character_ids, words))]
        ids = [np.array(sorted(set(family)), dtype=np.int64) for family in families]
        weights = [self._idf[family] / np.linalg.norm(self._idf[family]) for family in ids]
        return np.concatenate(ids), np.concatenate(weights)
