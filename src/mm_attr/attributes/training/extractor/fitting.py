"""The extractor's loss, and the steps that lower it."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm
from transformers import get_linear_schedule_with_warmup

from mm_attr.attributes.modeling.extractor.clues import covered_words, span_means
from mm_attr.attributes.modeling.extractor.lexicon import Adjusted, Tables
from mm_attr.attributes.modeling.extractor.model import IMPOSSIBLE, SpanExtractor, SpanOutput
from mm_attr.attributes.training.extractor.examples import CROP_WORDS, Batch, Example
from mm_attr.catalogue.streams import in_chunks
from mm_attr.encoders.hardware import native_bf16


@dataclass(frozen=True)
class Schedule:
    """`swaps` and `removals` are shares of the values. A pull holds a weight near its prior."""

    steps: int
    batch_size: int = 16
    encoder_rate: float = 2.5e-4
    head_rate: float = 2e-3
    swaps: float = 0.25
    removals: float = 0.05
    threshold_weight: float = 0.3
    other_weight: float = 0.3
    shared_pull: float = 1.0
    own_pull: float = 5.0
    decay: float = 0.01

    def slowed(self, factor: float, steps: int) -> Schedule:
        rates = ("encoder_rate", "head_rate")
        slower: dict[str, Any] = {name: factor * getattr(self, name) for name in rates}
        return replace(self, steps=steps, **slower)


def span_loss(output: SpanOutput, batch: Batch, schedule: Schedule) -> Tensor:
    """The mean over the labelled cells, of three things that a label shows.

    Each value beats the other spans and no span at all. No span beats those other spans, which
    teaches where to stop although no label says "none". And a value of one attribute is no value
    of those that are blank, whose cells teach nothing else.
    """
    spans, members = output.spans.flatten(1, 2).mT, batch.members.flatten(1, 2).mT
    scores, marks, nothing = (x[batch.labelled] for x in (spans, members, output.nothing))
    rivals = scores.masked_fill(marks > 0, IMPOSSIBLE).logsumexp(1).logaddexp(nothing)
    loss, is_stated = scores.new_zeros(()), marks.any(dim=1)
    for member in range(1, int(batch.members.max()) + 1):
        right = scores.masked_fill(marks != member, IMPOSSIBLE).logsumexp(1)
        loss = loss + nn.functional.softplus(rivals - right)[(marks == member).any(dim=1)].sum()

    # A span that overlaps a value would not be there without it.
    covered = _overlapping(batch.members > 0).flatten(1, 2).mT[batch.labelled]
    strays = scores.masked_fill(covered, IMPOSSIBLE).logsumexp(1)
    weights = torch.where(is_stated, schedule.threshold_weight, 1)
    loss = loss + (weights * nn.functional.softplus(strays - nothing)).sum()

    taken = spans.masked_fill(~members.any(dim=1, keepdim=True), IMPOSSIBLE).logsumexp(2)
    stolen = nn.functional.softplus(taken - output.nothing)[~batch.labelled].sum()
    return (loss + schedule.other_weight * stolen) / batch.labelled.sum().clamp(min=1)


def _overlapping(marked: Tensor) -> Tensor:
    return span_means(covered_words(marked.float()), marked.shape[2]) > 1e-3


def _batches(examples: Sequence[Example], schedule: Schedule, seed: int) -> Iterator[list[Example]]:
    """Pass over the examples without end. Texts of like length go together."""
    generator, donors = random.Random(seed), defaultdict(list)
    for example in examples:
        for attribute, _, start, end in example.marks:
            donors[example.fold, attribute].append(example.words[start:end])
    while True:
        order = sorted(
            examples, key=lambda each: min(len(each.words), CROP_WORDS) * generator.uniform(1, 1.25)
        )
        count = math.ceil(len(order) / schedule.batch_size)
        chunks = list(in_chunks(order, math.ceil(len(order) / count)))
        for chunk in generator.sample(chunks, len(chunks)):
            yield [
                each.cropped(generator).varied(donors, schedule.swaps, schedule.removals, generator)
                for each in chunk
            ]


def fit_lexicon(
    model: SpanExtractor, examples: Sequence[Example], tables: Tables, schedule: Schedule, seed: int
) -> None:
    """With few labels, its weights stay near their priors."""
    adjusted = [module for module in model.modules() if isinstance(module, Adjusted)]
    cells = sum(len(example.cells) for example in examples)

    def loss(batch: Batch) -> Tensor:
        pull = sum(
            schedule.shared_pull * each.shared.square().sum()
            + schedule.own_pull * each.own.square().sum()
            for each in adjusted
        )
        output = model.by_lexicon(batch.words, batch.folds, tables)
        return span_loss(output, batch, schedule) + pull / cells

    _descend(model, {nn.ModuleList(adjusted): schedule.head_rate}, loss, examples, schedule, seed)


def fit_context(
    model: SpanExtractor, examples: Sequence[Example], schedule: Schedule, seed: int
) -> None:
    """It learns without the lexicon, on which it would lean."""
    assert model.context
    assert model.encoder

    def loss(batch: Batch) -> Tensor:
        with native_bf16(model.device):
            output = model.by_context(batch.words)
        return span_loss(output, batch, schedule)

    model.get_input_embeddings().requires_grad_(False)  # the lexicon reads these too
    rates = {model.context: schedule.head_rate, model.encoder: schedule.encoder_rate}
    _descend(model, rates, loss, examples, schedule, seed)


def _descend(
    model: SpanExtractor,
    rates: Mapping[nn.Module, float],
    loss: Callable[[Batch], Tensor],
    examples: Sequence[Example],
    schedule: Schedule,
    seed: int,
) -> None:
    groups = [{"params": list(part.parameters()), "lr": rate} for part, rate in rates.items()]
    optimiser = torch.optim.AdamW(groups, weight_decay=schedule.decay, fused=True)
    slowing = get_linear_schedule_with_warmup(optimiser, schedule.steps // 10, schedule.steps)
    attributes, longest = len(model.lexicon.measures), model.config.longest
    steps = islice(_batches(examples, schedule, seed), schedule.steps)
    model.train()
    for chunk in tqdm(steps, "Learning to copy", schedule.steps, disable=None, delay=2):
        loss(Batch.of(chunk, attributes, longest, model.device)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        slowing.step()
    model.eval()
