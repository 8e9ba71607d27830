"""Learning to copy some of a catalogue's attributes."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import torch
from datasets import Dataset

from mm_attr.attributes.modeling.extractor import words as w
from mm_attr.attributes.modeling.extractor.lexicon import Tables
from mm_attr.attributes.modeling.extractor.model import Column, SpanExtractor
from mm_attr.attributes.modeling.extractor.spelling import Habits
from mm_attr.attributes.predicting.copying import Copier, Copies
from mm_attr.attributes.predicting.predictor import ALTERNATIVES
from mm_attr.attributes.training.extractor.assembly import assemble_extractor
from mm_attr.attributes.training.extractor.counting import FOLDS, count_clues
from mm_attr.attributes.training.extractor.examples import Cell, Example
from mm_attr.attributes.training.extractor.fitting import Schedule, fit_context, fit_lexicon
from mm_attr.attributes.trust.curves import MIN_CELLS
from mm_attr.catalogue.dataset import products_in, spread
from mm_attr.catalogue.splits import group_numbers, shuffled
from mm_attr.encoders.processes import start_processes
from mm_attr.encoders.sentences import SentenceEncoder
from mm_attr.metrics.chains import choice_is_right
from mm_attr.schema.chain import Schema
from mm_attr.schema.product import Product

logger = logging.getLogger(__name__)

MIN_TUNING_CELLS, MIN_TUNING_ROWS = 500, 150
GOOD_ENOUGH = 0.97  # of the stated values, found without the encoder
HELD_OUT_SHARE, MIN_HELD_OUT_CELLS, MAX_HELD_OUT = 0.15, 120, 1000
OWN_CURVE_CELLS = 40
QUICK = Schedule(0, head_rate=0.03, swaps=0, removals=0, own_pull=2, shared_pull=0.2)
TUNING = Schedule(0)
TAIL_SHARE, TAIL_RATE = 0.15, 0.5  # of the steps and of the rates before it
MIN_TUNING_STEPS, TUNING_PASSES, MAX_TUNING_STEPS = 400, 12, 2500


@dataclass
class Copied:
    """An extractor, and by row the copies that it made as if it had not seen those rows."""

    model: SpanExtractor
    held_out: dict[int, Copies]


class ExtractorLearner:
    def __init__(
        self, schema: Schema, names: Sequence[str], rows: Dataset, encoder: SentenceEncoder
    ) -> None:
        """`schema` has every attribute, and `names` are those to copy."""
        self.schema, self.names, self.encoder = schema, names, encoder
        self.products = list(products_in(rows))
        self.groups = group_numbers(rows).tolist() if self.products else []
        distinct = list(dict.fromkeys(self.groups))
        self.ranks = {distinct[index]: rank for rank, index in enumerate(shuffled(distinct))}
        self.reader = w.WordReader(encoder.tokenizer)
        examples = map(self._example, self.products, self.groups, strict=True)
        self.examples = {row: e for row, e in enumerate(examples) if e.cells and len(e.words)}

    def _example(self, product: Product, group: object) -> Example:
        """A blank is unknown, unless the product's category rules the attribute out."""
        schema, cells = self.schema, []
        ruled_out = {
            scope.child
            for scope in schema.scopes
            if not scope.applies(
                schema.spellings(scope.parent, product.labels[scope.parent]),
                scope.parent == schema.path_name,
            )
        }
        for index, name in enumerate(self.names):
            if (labels := product.labels[name]) or name in ruled_out:
                values = [self.reader.read(value) for value in labels if value]
                cells.append(Cell(index, values, name in schema.sets))
        return Example(self.reader.read(product.text), cells, self.ranks[group] % FOLDS)

    def _columns(self) -> list[Column]:
        sources, kinds = defaultdict[int, list[tuple[str, str]]](list), Counter[tuple[int, bool]]()
        for row, example in self.examples.items():
            product = self.products[row]
            for cell in example.cells:
                labels = [value for value in product.labels[self.names[cell.attribute]] if value]
                found = [
                    (label, [example.text_of(product.text, at, len(value)) for at in places])
                    for label, value in zip(labels, cell.values, strict=True)
                    if (places := w.places_of(value, example.words))
                ]
                sources[cell.attribute] += [
                    (x, x if x in texts else texts[0]) for x, texts in found
                ]
                kinds[cell.attribute, bool(labels)] += not found
        columns = []
        for index, name in enumerate(self.names):
            attribute = self.schema[name]
            values, none = [value for value in attribute.values if value], kinds[index, False]
            habits = Habits.learn(values, sources[index], list(sources.values()))
            share = none / (none + kinds[index, True] + 0.5)
            columns.append(Column(name, values, attribute.is_set, habits, round(share, 3)))
        return columns

    def learn(self, seed: int, may_tune: bool = True, wanted: Collection[str] = ()) -> Copied:
        """Hold out by preference the rows whose texts are `wanted`."""
        examples, columns = list(self.examples.values()), self._columns()
        torch.manual_seed(seed)
        pretrained = self.encoder.network.model
        model = assemble_extractor(columns, examples, pretrained, self.reader, with_context=False)
        if not examples:
            return Copied(model.eval(), {})
        tables = count_clues(model, examples)
        model.to(device := start_processes().device)
        tables = tables.to(device)
        steps = min(200, 40 + len(examples))
        fit_lexicon(model, examples, tables, replace(QUICK, steps=steps), seed)
        cells = sum(len(example.cells) for example in examples)
        may_tune &= cells >= MIN_TUNING_CELLS and len(examples) >= MIN_TUNING_ROWS
        rows = self._to_hold_out(cells, wanted) if may_tune else list(self.examples)
        held_out = self._copies(model, rows, tables)
        if not may_tune or self._share_found(held_out) >= GOOD_ENOUGH:
            others = [row for row in self.examples if row not in held_out]
            return Copied(model, held_out | self._copies(model, others, tables))

        logger.info("Fine-tuning the text encoder to find them, which takes minutes on a CPU.")
        tuned = assemble_extractor(columns, examples, pretrained, self.reader, with_context=True)
        tuned.lexicon, tuned.nothing_weights = model.lexicon, model.nothing_weights
        tuned.config.clues = model.config.clues
        training = [example for row, example in self.examples.items() if row not in held_out]
        steps = math.ceil(TUNING_PASSES * len(training) / TUNING.batch_size)
        steps = min(MAX_TUNING_STEPS, max(MIN_TUNING_STEPS, steps))
        fit_context(tuned.to(device), training, replace(TUNING, steps=steps), seed)
        held_out = self._copies(tuned, rows, tables)
        # The held-out rows have done their work, and are too many to go unlearnt.
        tail = [self.examples[row] for row in rows]
        tail += [training[index] for index in spread(len(training), len(rows))]
        fit_context(tuned, tail, TUNING.slowed(TAIL_RATE, math.ceil(TAIL_SHARE * steps)), seed)
        return Copied(tuned, held_out)

    def seldom_held_out(self, copied: Copied) -> list[str]:
        """The attributes with labels enough to be vouched for, of which a sample had few."""
        labelled, held_out = (
            Counter(cell.attribute for row in rows for cell in self.examples[row].cells)
            for rows in (self.examples, copied.held_out)
        )
        return [
            self.names[index]
            for index, count in labelled.items()
            if count >= MIN_CELLS and held_out[index] < min(count, OWN_CURVE_CELLS)
        ]

    def _to_hold_out(self, cells: int, wanted: Collection[str]) -> list[int]:
        share = max(HELD_OUT_SHARE, MIN_HELD_OUT_CELLS / cells)
        liked = {self.groups[row] for row in self.examples if self.products[row].text in wanted}
        ordered = sorted(
            self.examples, key=lambda r: (self.groups[r] not in liked, self.ranks[self.groups[r]])
        )
        count = min(MAX_HELD_OUT, math.ceil(share * len(ordered)))
        cut = self.groups[ordered[count]]  # a product's variants stay together
        return [row for row in ordered[:count] if self.groups[row] != cut]

    def _copies(
        self, model: SpanExtractor, rows: Sequence[int], tables: Tables
    ) -> dict[int, Copies]:
        texts, folds = [self.products[r].text for r in rows], [self.examples[r].fold for r in rows]
        return dict(zip(rows, Copier(model).copy(texts, ALTERNATIVES, folds, tables), strict=True))

    def _share_found(self, held_out: dict[int, Copies]) -> float:
        right = [
            any(
                choice_is_right(
                    value, self.schema.answers(name, self.products[row].labels[name]), False
                )
                for value, _ in copies[name].choices
            )
            for row, copies in held_out.items()
            for name in {self.names[mark.attribute] for mark in self.examples[row].marks}
        ]
        return fmean(right or [1])
