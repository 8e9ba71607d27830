"""A text as hashed words, pairs of words and runs of letters, which need no vocabulary."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mm_attr.encoders.ngrams import MAX_TEXT_CHARACTERS
from mm_attr.schema.product import TEXT_SEPARATOR

# Where a gram first stands: in the title, in a short column, at the description's start, or later.
TITLE, MIDDLE, OPENING, REST = range(4)
OPENING_WORDS = 8
LETTER_RUNS = range(3, 6)
ID_MASK = 2**31 - 1  # a word or a pair has an even id, letters an odd one, and padding is zero
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # each of these characters counts as a word
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
ACCENT = re.compile("[\u0300-\u036f]")
PLURAL = re.compile(r"(?<=\w{3})(ies|es|(?<!s)s|e|y)$")

Ids = NDArray[np.int64]


def text_parts(text: str) -> tuple[str, str, str]:
    """The title, the columns after it (a shop's own type and tags), and the description."""
    title, *others = text[:MAX_TEXT_CHARACTERS].split(TEXT_SEPARATOR)
    return title, ", ".join(others[:-1]), "".join(others[-1:])


def words_in(text: str) -> list[str]:
    plain = ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return WORD.findall(unicodedata.normalize("NFC", plain))


@lru_cache(maxsize=100_000)
def _word_ids(word: str) -> Ids:
    """The word's own id, which its plural shares, and then those of its letters."""
    padded = f" {word} "
    runs = (padded[i : i + n] for n in LETTER_RUNS for i in range(len(padded) - n + 1))
    own = crc32(PLURAL.sub("", word).encode()) & ID_MASK & ~1
    return np.array([own, *(crc32(run.encode()) & ID_MASK | 1 for run in runs)])


def gram_ids(words: Sequence[str], with_pairs: bool = True) -> Ids:
    each = list(map(_word_ids, words))
    own = np.array([ids[0] for ids in each], dtype=np.int64)
    pairs = (own[:-1] * 1_000_003 + own[1:]) & ID_MASK if with_pairs else own[:0]
    return np.concatenate([pairs, *each])


def gram_tensors(texts: Sequence[str]) -> dict[str, Tensor]:
    """Return each text's distinct `gram_ids` and their `gram_zones`, as `[texts, grams]`."""
    ids, zones = [], []
    for text in texts:
        title, middle, last = map(words_in, text_parts(text))
        parts = [gram_ids(words) for words in (title, middle, last[:OPENING_WORDS], last)]
        distinct, first = np.unique(np.concatenate([*parts, [0]]), return_index=True)
        ends = np.cumsum(list(map(len, parts)))
        ids.append(torch.from_numpy(distinct).int())
        zones.append(torch.from_numpy(np.searchsorted(ends, first, side="right")).byte())
    return {"gram_ids": pad_sequence(ids, True), "gram_zones": pad_sequence(zones, True)}
