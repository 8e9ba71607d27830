"""A labelled product as the extractor meets it, and the changes that make it new each time."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mm_attr.attributes.modeling.extractor import words as w
from mm_attr.attributes.modeling.extractor.words import Words, padded, places_of

CROP_WORDS, CROP_OPENING, CROP_MARGIN = 96, 24, 8


class Cell(NamedTuple):
    """A labelled cell. With no `values` the product has none."""

    attribute: int
    values: Sequence[Words]
    is_set: bool = False


class Mark(NamedTuple):
    """Where a cell's value stands."""

    attribute: int
    member: int
    start: int
    end: int


@dataclass
class Example:
    words: Words
    cells: Sequence[Cell]
    fold: int = 0

    def __post_init__(self) -> None:
        self.marks = [
            Mark(cell.attribute, member * cell.is_set, start, start + len(value))
            for cell in self.cells
            for member, value in enumerate(cell.values)
            for start in places_of(value, self.words)
        ]

    def text_of(self, text: str, start: int, length: int) -> str:
        return text[self.words[start, w.START] : self.words[start + length - 1, w.END]]

    def cropped(self, generator: random.Random) -> Example:
        """Keep of a long text its opening, the words around its values, and a stretch by chance."""
        if len(self.words) <= CROP_WORDS:
            return self
        kept, first_marks = np.arange(len(self.words)) < CROP_OPENING, dict[tuple[int, int], Mark]()
        for mark in self.marks:
            first_marks.setdefault(mark[:2], mark)
        for mark in first_marks.values():
            before, after = (generator.randint(2, 2 * CROP_MARGIN) for _ in range(2))
            kept[max(0, mark.start - before) : mark.end + after] = True
        length = max(CROP_OPENING, CROP_WORDS - int(kept.sum()))
        start = generator.randrange(CROP_OPENING, len(self.words) - length + 1)
        kept[start : start + length] = True
        return replace(self, words=self.words[kept])

    def varied(
        self,
        donors: Mapping[tuple[int, int], Sequence[Words]],
        swaps: float,
        removals: float,
        generator: random.Random,
    ) -> Example:
        """Exchange some values for those of other products, and take some out of the text.

        The donors are of the same fold, so that the lexicon knows no more of them than of this one.
        """
        cells, edits = list(self.cells), []
        for index, cell in enumerate(self.cells):
            draw = generator.random()
            own = [mark for mark in self.marks if mark.attribute == cell.attribute]
            if draw >= swaps + removals or len(cell.values) != 1 or not own:
                continue
            if any(a.start < b.end and b.start < a.end for a in own for b in self.marks if a != b):
                continue
            value = self.words[:0]
            if draw < swaps:
                value = generator.choice(donors[self.fold, cell.attribute])
            cells[index] = cell._replace(values=[value] if len(value) else [])
            edits += [(mark.start, mark.end, value) for mark in own]
        parts, done = [], 0
        for start, end, value in sorted(edits, key=lambda edit: edit[0]):
            parts += [self.words[done:start], value := value.copy()]
            value[:1, w.GLUED], value[:, w.FIELD] = self.words[start, [w.GLUED, w.FIELD]]
            done = end
        words = np.concatenate([*parts, self.words[done:]])
        return Example(words, cells, self.fold) if edits and len(words) else self


@dataclass
class Batch:
    """`members` is `[texts, words, longest, attributes]`: which of a cell's values a span is.

    It counts from one. `labelled` is `[texts, attributes]`.
    """

    words: Tensor
    folds: Tensor
    members: Tensor
    labelled: Tensor

    @classmethod
    def of(
        cls, examples: Sequence[Example], attributes: int, longest: int, device: torch.device
    ) -> Batch:
        words = padded([example.words for example in examples])
        members = np.zeros((*words.shape[:2], longest, attributes), dtype=np.int8)
        labelled = np.zeros((len(words), attributes), dtype=bool)
        for row, example in enumerate(examples):
            labelled[row, [cell.attribute for cell in example.cells]] = True
            for attribute, member, start, end in example.marks:
                if end - start <= longest:
                    members[row, start, end - start - 1, attribute] = min(1 + member, 127)
                else:  # its parts are neither right nor wrong
                    labelled[row, attribute] = False
        folds = torch.tensor([example.fold for example in examples])
        parts = words, folds, torch.from_numpy(members), torch.from_numpy(labelled)
        return cls(*(part.to(device) for part in parts))
