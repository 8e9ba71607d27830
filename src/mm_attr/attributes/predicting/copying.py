"""Copying values out of texts, and joining them with what the chain predicts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import torch

from mm_attr.attributes.decoding.marginals import Estimate
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.decoding.spans import (
    Span,
    Stated,
    likeliest_spans,
    stated_set,
    stated_value,
)
from mm_attr.attributes.modeling.extractor import words as w
from mm_attr.attributes.modeling.extractor.lexicon import Tables
from mm_attr.attributes.modeling.extractor.model import Column, SpanExtractor
from mm_attr.encoders.hardware import native_bf16
from mm_attr.schema.chain import Schema
from mm_attr.schema.product import TEXT_SEPARATOR
from mm_attr.schema.values import value_key

BATCH_WORDS = 1024
QUOTED_WORDS = 4  # on each side of a value
SURELY_UNSTATED, LIKELY_NONE = 0.99, 0.6
PLAINLY_STATED = 4.0  # log odds of a span, past which it is no more like the labelled ones
LISTED_SHARE = 0.5  # of a value's chance, above which the chain answers for it

Copies = dict[str, Estimate]


class Copier:
    def __init__(self, model: SpanExtractor) -> None:
        self.model, self.columns = model, model.config.columns
        self.reader = w.WordReader(model.tokenizer)

    @cached_property
    def _known(self) -> list[dict[str, str]]:
        return [{w.spaced(value): value for value in each.values[::-1]} for each in self.columns]

    @torch.no_grad()
    def copy(
        self,
        texts: Sequence[str],
        alternatives: int,
        folds: Sequence[int] | None = None,
        tables: Tables | None = None,
    ) -> list[Copies]:
        """Return uncalibrated estimates. Training holds texts out, by their `folds`."""
        model, found = self.model, [Copies() for _ in texts]
        words = [self.reader.read(text, model.config.max_words) for text in texts]
        for rows in _batches(words):
            own = torch.tensor([folds[row] if folds else 0 for row in rows], device=model.device)
            with native_bf16(model.device):
                output = model(w.padded([words[row] for row in rows]).to(model.device), own, tables)
            for row, spans in zip(rows, likeliest_spans(output), strict=True):
                found[row] = self._estimates(texts[row], words[row], spans, alternatives)
        return found

    def _estimates(
        self, text: str, words: w.Words, found: list[tuple[list[Span], float]], alternatives: int
    ) -> Copies:
        starts, ends = words[:, w.START].tolist(), words[:, w.END].tolist()
        estimates = {}
        for column, known, (spans, nothing) in zip(self.columns, self._known, found, strict=True):

            def spell(span: Span, column: Column = column, known: dict[str, str] = known) -> str:
                return column.habits.write(text[starts[span.first] : ends[span.last]], known)

            if column.is_set:
                stated = stated_set(spans, spell, 1 + alternatives)
            else:
                stated = stated_value(spans, nothing, spell)
            estimate = estimates[column.name] = _estimate(stated, column, alternatives)
            if estimate.choices:
                estimate.quote = " ".join(_quote(text, words, span) for span in stated.spans)
        return estimates

    def join(self, prediction: Prediction, copies: Copies, schema: Schema) -> None:
        """Add the copies. An attribute with a value and no estimate was given, and stays."""
        for column in self.columns:
            name, copied = column.name, copies.get(column.name)
            listed = prediction.estimates.get(name)
            if not copied or (name in prediction.values and not (listed and column.weight)):
                continue
            estimate = blend(listed, copied, column.weight) if listed else copied
            prediction.estimates[name] = estimate
            text = estimate.choices[0][0] if estimate.choices else None
            prediction.values |= schema.as_values({name: text})


def _batches(words: Sequence[w.Words]) -> Iterator[list[int]]:
    """Texts of like length waste little on padding."""
    rows: list[int] = []
    for row in sorted((r for r in range(len(words)) if len(words[r])), key=lambda r: len(words[r])):
        if rows and (len(rows) + 1) * len(words[row]) > BATCH_WORDS:
            yield rows
            rows = []
        rows.append(row)
    if rows:
        yield rows


def _estimate(stated: Stated, column: Column, alternatives: int) -> Estimate:
    none = stated.nothing * column.none_share
    # With no labels, a span that nothing points at is no better than any other.
    unstated = SURELY_UNSTATED if column.values else LIKELY_NONE
    chosen = int(stated.nothing < unstated and none < LIKELY_NONE)
    return Estimate(
        stated.options[:chosen],
        stated.options[chosen:][:alternatives],
        none,
        min(PLAINLY_STATED, *(span.odds for span in stated.spans)) if stated.spans else None,
        is_copied=True,
    )


def _quote(text: str, words: w.Words, span: Span) -> str:
    """Show a value among its neighbours: `Citrus scent, «100 oz», 66 Loads`."""
    start, end = words[span.first, w.START], words[span.last, w.END]
    low, high = max(0, span.first - QUOTED_WORDS), min(len(words) - 1, span.last + QUOTED_WORDS)
    before = text[words[low, w.START] : start].rpartition(TEXT_SEPARATOR.lstrip())[2]
    after = text[end : words[high, w.END]].partition(TEXT_SEPARATOR.rstrip())[0]
    return " ".join(f"{before}\u00ab{text[start:end]}\u00bb{after}".split())


def blend(listed: Estimate, copied: Estimate, weight: float) -> Estimate:
    """Trust the text by `weight`. As far as it states nothing, the list decides alone."""
    stated = [*copied.choices, *copied.alternatives]
    rest = 1 - weight * sum(chance for _, chance in stated)
    chances: dict[str, float] = {}
    spellings: dict[str, str] = {}
    for options, factor in (([*listed.choices, *listed.alternatives], rest), (stated, weight)):
        for value, chance in options:
            value = spellings.setdefault(value_key(value, False), value)
            chances[value] = chances.get(value, 0) + factor * chance
    ranked = sorted(chances.items(), key=lambda option: -option[1])
    chosen = int(bool(ranked) and ranked[0][1] > rest * listed.no_value)
    keys = [value_key(options[0][0], False) for options in (ranked[:chosen], stated) if options]
    # Each member's cells are judged by the held-out cells that it answered for.
    is_copied = chosen and copied.choices and keys[0] == keys[-1] and stated[0][1] > LISTED_SHARE
    return replace(
        copied if is_copied else listed,
        choices=ranked[:chosen],
        alternatives=ranked[chosen:][: max(len(listed.alternatives), len(copied.alternatives))],
        no_value=rest * listed.no_value,
    )
