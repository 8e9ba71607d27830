"""Filling the lexicon's tables from labelled products."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.modeling.extractor import clues
from mm_attr.attributes.modeling.extractor import words as w
from mm_attr.attributes.modeling.extractor.lexicon import Tables
from mm_attr.attributes.modeling.extractor.model import SpanExtractor
from mm_attr.attributes.training.extractor.examples import Batch, Example
from mm_attr.catalogue.streams import in_chunks

FOLDS = 8
MIN_SEEN = 3  # for a word that is in no value to be remembered
COUNTED_TOGETHER = 32


@torch.no_grad()
def count_clues(model: SpanExtractor, examples: Sequence[Example]) -> Tables:
    """Fill the model's own tables from every example, and return those that leave out a fold."""
    lexicon, longest = model.lexicon, model.config.longest
    attributes, size = lexicon.name_meanings.shape
    totals, meanings = torch.zeros(FOLDS, attributes), torch.zeros(FOLDS, attributes, size)
    hits, seen_words, seen_spans = [], [], []
    by_length = sorted(examples, key=lambda example: len(example.words))
    for chunk in in_chunks(by_length, COUNTED_TOGETHER):
        batch = Batch.of(chunk, attributes, longest, model.device)
        of_words, of_spans = clues.clue_keys(batch.words, longest)
        is_word, possible = batch.words[..., w.KEY] != 0, clues.possible_spans(batch.words, longest)
        seen_words.append(_tallied(of_words, is_word, batch.folds))
        seen_spans.append(_tallied(of_spans, possible, batch.folds))

        texts, starts, lengths, owners = batch.members.nonzero(as_tuple=True)
        cells = texts * attributes + owners
        shares, folds = 1 / cells.bincount()[cells], batch.folds[texts]
        inside = clues.over_spans(of_words[..., clues.INSIDE.start], longest)[texts, starts]
        keys = torch.cat(
            [
                of_words[texts, starts, clues.OPENING],
                of_words[texts, starts + lengths, clues.CLOSING],
                of_spans[texts, starts, lengths],
                inside.where(torch.arange(longest) <= lengths[:, None], 0),
            ],
            dim=1,
        )
        marks = (keys != 0).nonzero()[:, 0]
        hits.append((keys[keys != 0], folds[marks], owners[marks], shares[marks]))
        totals.index_put_((folds, owners), shares, accumulate=True)
        vectors = lexicon.centred(model.word_vectors(batch.words)).cumsum(1)
        vectors = functional.pad(vectors, (0, 0, 1, 0))
        sums = vectors[texts, starts + lengths + 1] - vectors[texts, starts]
        weights = (shares / (1 + lengths))[:, None]
        meanings.index_put_((folds, owners), sums * weights, accumulate=True)

    words = torch.cat([keys for keys, _, _ in seen_words] or [lexicon.keys])
    lexicon.keys = torch.cat([words, *(keys for keys, *_ in hits)]).unique()
    counts = torch.zeros(FOLDS, 1 + len(lexicon.keys), attributes + 1)
    for keys, folds, owners, shares in hits:
        counts.index_put_((folds, lexicon.rows_of(keys), owners), shares, accumulate=True)
    for keys, folds, times in seen_words + seen_spans:
        counts[..., -1].index_put_((folds, lexicon.rows_of(keys)), times, accumulate=True)
    is_word = functional.pad(torch.isin(lexicon.keys, words), (1, 0))

    whole = _finished(is_word, *(x.sum(0, keepdim=True) for x in (counts, totals, meanings)))
    kept = whole.counts[0].any(dim=1)
    kept[:2] = True  # the row of unknown clues, and a key to search among
    lexicon.keys, counts = lexicon.keys[kept[1:]], counts[:, kept]
    lexicon.counts, lexicon.totals, lexicon.meanings = whole._replace(counts=whole.counts[:, kept])
    model.config.clues = len(lexicon.keys)
    return _finished(is_word[kept], *(x.sum(0) - x for x in (counts, totals, meanings)))


def _tallied(keys: Tensor, present: Tensor, folds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return each distinct key of each fold, with that fold and its count."""
    distinct, places = keys[present].unique(return_inverse=True)
    owners = folds[present.nonzero()[:, :1]]
    pairs, times = (places * FOLDS + owners).unique(return_counts=True)
    return distinct[pairs // FOLDS], pairs % FOLDS, times.float()


def _finished(is_word: Tensor, counts: Tensor, totals: Tensor, meanings: Tensor) -> Tables:
    """Forget the same rare clues in every fold, or a clue's being listed would betray its label."""
    counts = counts * (counts > 1e-3)
    is_kept = counts[..., :-1].any(dim=-1) | is_word & (counts[..., -1] >= MIN_SEEN)
    meanings = functional.normalize(meanings * (totals > 1e-3)[..., None], dim=-1)
    return Tables(counts * is_kept[..., None], totals.clamp(min=0), meanings)
