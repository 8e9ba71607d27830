"""Bags of terms, chosen by part of speech, by a glossary or by frequency (section 4.1)."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from scipy import sparse

from mm_attr.catalogue.files import read_lines
from mm_attr.encoders.ngrams import MAX_TEXT_CHARACTERS
from mm_attr.errors import InputError, import_extra
from mm_attr.schema.values import fold

FASHION_GLOSSARY = Path(__file__).with_name("glossary.txt")
MIN_TEXTS, MAX_TERMS, MAX_GRAMS, TAGGED_TEXTS = 2, 5000, 20_000, 10_000
BOILERPLATE_SHARE, BOILERPLATE_TEXTS, BOILERPLATE_WORDS = 0.2, 20, 5

# Thai, Chinese and Japanese have no spaces, so each of their characters is a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
SENTENCE_END = re.compile(r"(?<=[.!?|])\s+")
NOISE = re.compile(
    r"https?://\S+|www\.\S+|(?<!\S)\S+@\S+"
    r"|\b(?:x{0,3}[sl]|m)\b(?:\s*[,/]\s*(?:x{0,3}[sl]|m)\b){2,}",  # a list of sizes
    re.IGNORECASE,
)
CONTENT_TAGS = re.compile(r"JJ.?|RB.?|VB.?|NNS?")
# The usual lists also drop "top", "back", "full" and "side", which describe clothes.
STOP_WORDS = frozenset(
    WORD.findall(
        "a all also an and any are as at be been being but by can could do does for from had has "
        "have how i if in into is it its just may me more most my no not of on only or our so such "
        "than that the their them then there these they this those to too us very was we were what "
        "when which while who will with would you your"
    )
)


def words_of(text: str) -> list[str]:
    return WORD.findall(fold(clean(text)))


def clean(text: str) -> str:
    """Remove addresses and lists of sizes."""
    return NOISE.sub(" ", text[:MAX_TEXT_CHARACTERS])


def without_boilerplate(texts: Sequence[str]) -> list[str]:
    """Remove sentences, such as delivery notes, that a large share of different texts repeat."""
    split = {text: SENTENCE_END.split(text) for text in texts}
    counts = Counter(chain.from_iterable(map(set, split.values())))
    limit = max(BOILERPLATE_TEXTS, BOILERPLATE_SHARE * len(split))
    stock = {s for s, n in counts.items() if n > limit and len(s.split()) >= BOILERPLATE_WORDS}
    return [" ".join(s for s in split[text] if s not in stock) or text for text in texts]


class Vocabulary:
    """Terms of one or more words, commonest first.

    A text's longest match takes its words, unless `overlapping` counts every match.
    """

    def __init__(self, terms: Sequence[str], overlapping: bool = False) -> None:
        self.terms, self.overlapping = list(terms), overlapping
        keys = [tuple(words_of(term)) for term in terms]
        self._ids = {(*key[:-1], key[-1] + "s"): index for index, key in enumerate(keys)}
        self._ids |= {key: index for index, key in enumerate(keys)}
        self._lengths = sorted(set(map(len, keys)), reverse=True)

    def __len__(self) -> int:
        return len(self.terms)

    def ids(self, text: str) -> list[int]:
        words, found, start = words_of(text), [], 0
        while start < len(words):
            for length in self._lengths:
                key = tuple(words[start : start + length])
                if len(key) == length and key in self._ids:
                    found.append(self._ids[key])
                    if not self.overlapping:
                        start += length - 1
                        break
            start += 1
        return found

    def known_words(self, text: str) -> set[str]:
        """The words of the terms that a text has, and their plurals."""
        words = {word for index in self.ids(text) for word in words_of(self.terms[index])}
        return words | {word + "s" for word in words}

    def bags(self, texts: Sequence[str]) -> sparse.csr_array:
        """Count each term in each text."""
        found = {text: self.ids(text) for text in set(texts)}
        starts = np.cumsum([0, *(len(found[text]) for text in texts)])
        columns = np.fromiter(chain.from_iterable(found[text] for text in texts), np.int64)
        bags = sparse.csr_array(
            (np.ones(len(columns), np.float32), columns, starts), (len(texts), len(self))
        )
        bags.sum_duplicates()
        return bags

    def fitted(self, texts: Sequence[str]) -> Vocabulary:
        """Keep the terms that several of `texts` use, in order of how many do."""
        counts = (self.bags(texts) > 0).sum(axis=0)
        order = np.argsort(-counts, kind="stable")[:MAX_TERMS]
        return Vocabulary([self.terms[index] for index in order if counts[index] >= MIN_TEXTS])


def read_glossary(path: str | os.PathLike[str] = FASHION_GLOSSARY) -> Vocabulary:
    lines = (fold(line) for line in read_lines(Path(path)))
    terms = {tuple(words_of(line)): line for line in lines if not line.startswith("#")}
    terms.pop((), None)
    if not terms:
        raise InputError(f"The glossary {path} has no terms. Write one a line.")
    return Vocabulary(list(terms.values()))


def content_words(texts: Iterable[str]) -> Vocabulary:
    """The words that are mostly tagged as adjectives, adverbs, verbs or common nouns."""
    tagger = import_extra("textblob.en.taggers", "search").PatternTagger()
    distinct = sorted(set(map(clean, texts)))
    votes: Counter[str] = Counter()
    for text in distinct[:: len(distinct) // TAGGED_TEXTS + 1]:
        # In A Title Like This, every word would pass for a proper noun.
        is_title = 2 * sum(token[0].isupper() for token in text.split()) > len(text.split())
        for token, tag in tagger.tag(text.lower() if is_title else text):
            words = words_of(token)
            for term in ["-".join(words)] if words and "-" in token else words:
                votes[term] += 1 if CONTENT_TAGS.fullmatch(tag) else -1
    kept = (term for term, vote in votes.items() if vote > 0 and term not in STOP_WORDS)
    return Vocabulary(
        sorted(t for t in kept if not t[0].isdigit() and not re.fullmatch("[a-z]", t))
    )


def words_and_pairs(texts: Iterable[str]) -> Vocabulary:
    """Every word, and the pairs that several texts use, for the contrastive text tower."""
    counts: Counter[str] = Counter()
    for words in map(words_of, set(texts)):
        counts.update({*words, *map(" ".join, pairwise(words))})
    usable = (gram for gram, count in counts.items() if count > MIN_TEXTS or " " not in gram)
    commonest = sorted(usable, key=lambda gram: (-counts[gram], gram))[:MAX_GRAMS]
    return Vocabulary(commonest, overlapping=True)
