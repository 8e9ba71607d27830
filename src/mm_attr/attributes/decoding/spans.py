"""From the extractor's scores to the values that a text states."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.decoding.marginals import Scored
from mm_attr.attributes.decoding.sets import MOST_ODDS, likeliest_sets
from mm_attr.attributes.modeling.extractor.model import SpanOutput
from mm_attr.schema.values import set_members

CANDIDATES = 12
LEAST_ODDS = -6.0  # against the best span, or against none


class Span(NamedTuple):
    """`odds` is the logarithm of its odds against no span at all."""

    first: int
    last: int
    odds: float


class Stated(NamedTuple):
    """A text's values for one attribute, likeliest first, and the spans that give the first."""

    options: Scored
    spans: Sequence[Span]
    nothing: float


def likeliest_spans(output: SpanOutput) -> list[list[tuple[list[Span], float]]]:
    """Return for each text and attribute its best spans, and the log chance of no span."""
    longest = output.spans.shape[2]
    odds: Tensor = (output.spans.flatten(1, 2) - output.nothing[:, None]).float().mT
    nothing = functional.logsigmoid(-odds.logsumexp(dim=2))
    best, places = odds.topk(min(CANDIDATES, odds.shape[2]))
    counts = (best >= best[..., :1].clamp(min=0) + LEAST_ODDS).sum(dim=2)
    firsts = places // longest
    columns = (x.tolist() for x in (firsts, firsts + places % longest, best, counts, nothing))
    return [
        [
            (list(map(Span, first[:count], last, each, strict=False)), chance)
            for first, last, each, count, chance in zip(*text, strict=True)
        ]
        for text in zip(*columns, strict=True)
    ]


def stated_value(spans: Sequence[Span], nothing: float, spell: Callable[[Span], str]) -> Stated:
    """A value that stands in several places has the sum of their chances."""
    chances: dict[str, float] = {}
    places: dict[str, Span] = {}
    for span in spans:
        places.setdefault(value := spell(span), span)
        chances[value] = chances.get(value, 0) + math.exp(span.odds + nothing)
    options = sorted(chances.items(), key=lambda option: -option[1])
    return Stated(options, [places[value] for value, _ in options[:1]], math.exp(nothing))


def stated_set(spans: Sequence[Span], spell: Callable[[Span], str], count: int) -> Stated:
    """A span that overlaps a better one is its rival, and makes it the less sure."""
    kept: dict[Span, float] = {}
    for span in spans:
        better = next((k for k in kept if k.first <= span.last and span.first <= k.last), None)
        if better:
            kept[better] += math.exp(min(span.odds, MOST_ODDS))
        else:
            kept[span] = 1.0
    odds: dict[str, float] = {}
    places: dict[str, Span] = {}
    for span, rivals in kept.items():
        places.setdefault(value := spell(span), span)
        odds.setdefault(value, min(span.odds, MOST_ODDS) - math.log(rivals))
    if not odds:
        return Stated([], [], 1.0)
    row = torch.tensor([list(odds.values())])
    nothing = float(functional.logsigmoid(-row).sum().exp())
    options = [(text, (1 - nothing) * c) for text, c in likeliest_sets(list(odds), row, count)[0]]
    return Stated(options, [places[value] for value in set_members(options[0][0])], nothing)
