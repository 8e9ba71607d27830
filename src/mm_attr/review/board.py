"""Where each cell of a catalogue under review stands. Arrays are `[products, attributes]`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mm_attr.attributes.decoding.marginals import Scored
from mm_attr.review.record import Answer, Kind
from mm_attr.review.values import Values
from mm_attr.schema.product import Product
from mm_attr.schema.values import NO_VALUE

Cell = tuple[int, int]


class State(IntEnum):
    ABSENT = 0  # a blank that does not apply, or that this file cannot fill
    GIVEN = 1
    WRITTEN = 2  # by a fill
    OPEN = 3
    SURE = 4  # since the review began
    DECIDED = 5
    SKIPPED = 6


class Guess(NamedTuple):
    """What the model makes of a cell that applies. With `is_sure`, the first option is written."""

    options: Scored
    is_sure: bool = False
    familiarity: float = 1.0
    quote: str = ""


class Board:
    def __init__(
        self, products: Sequence[Product], values: Sequence[Values], written: Iterable[Cell]
    ) -> None:
        self.products, self.values = products, values
        self.names = [each.name for each in values]
        self.written = set(written)
        self.guesses: dict[Cell, Guess] = {}
        self.answers: dict[Cell, list[Answer]] = defaultdict(list)
        self.problems: dict[int, str] = {}
        shape = len(products), len(values)
        self.states = np.zeros(shape, dtype=np.int8)
        self.confidences, self.familiarities = np.zeros((2, *shape), dtype=np.float32)
        self.value_ids = np.zeros(shape, dtype=np.int32)  # of what each holds, or is suggested
        self.answered = np.zeros(shape, dtype=np.int64)  # the number of its last answer
        self.texts, self._ids = [""], {"": 0}
        for row, product in enumerate(products):
            for column in (c for c, name in enumerate(self.names) if product.labels[name]):
                self._update((row, column))

    def in_file(self, cell: Cell) -> str:
        row, column = cell
        return self.values[column].text(list(self.products[row].labels[self.names[column]]))

    def last_answer(self, cell: Cell) -> Answer | None:
        return next((a for a in self.answers.get(cell, ())[::-1] if a.kind != Kind.HELD), None)

    def _is_given(self, cell: Cell) -> bool:
        has_label = self.products[cell[0]].labels[self.names[cell[1]]]
        return bool(has_label) and cell not in self.written

    def is_overruled(self, cell: Cell, answer: Answer) -> bool:
        """A person outranks a later fill, but not a value that the catalogue has got since."""
        if not self._is_given(cell):
            return False
        return not (
            answer.replaces and self.values[cell[1]].same(answer.replaces, self.in_file(cell))
        )

    def options(self, cell: Cell) -> Scored:
        """The model's, less those that someone has ruled out."""
        rejected = {a.value for a in self.answers.get(cell, ()) if a.kind == Kind.REJECTED}
        guess = self.guesses.get(cell)
        return [option for option in guess.options if option[0] not in rejected] if guess else []

    def standing(self, cell: Cell) -> tuple[State, str]:
        """Return its state, and its value or the suggestion for it."""
        answer, guess = self.last_answer(cell), self.guesses.get(cell)
        if answer and answer.kind == Kind.DECIDED and not self.is_overruled(cell, answer):
            return State.DECIDED, answer.value
        if self._is_given(cell):
            return State.GIVEN, self.in_file(cell)
        answers = self.answers.get(cell, ())
        rejected = [a.value for a in answers if a.kind == Kind.REJECTED]
        if cell in self.written and self.in_file(cell) not in rejected:
            return State.WRITTEN, self.in_file(cell)
        best = next((value for value, _ in self.options(cell)), "")
        if answer:
            return State.SKIPPED if answer.kind == Kind.SKIPPED else State.OPEN, best
        return (State.SURE if guess.is_sure else State.OPEN) if guess else State.ABSENT, best

    def id_of(self, text: str) -> int:
        if text not in self._ids:
            self._ids[text] = len(self.texts)
            self.texts.append(text)
        return self._ids[text]

    def _update(self, cell: Cell) -> None:
        before = self.states[cell], self.texts[self.value_ids[cell]]
        state, value = after = self.standing(cell)
        for sign, (each, text) in ((-1, before), (1, after)):
            if text and each in (State.GIVEN, State.DECIDED):
                self.values[cell[1]].count(text, sign)
        guess, options = self.guesses.get(cell), self.options(cell)
        self.states[cell], self.value_ids[cell] = state, self.id_of(value)
        self.confidences[cell] = options[0][1] if options else 0
        self.familiarities[cell] = guess.familiarity if guess else 1

    def set_guess(self, cell: Cell, guess: Guess | None) -> None:
        if guess:
            self.guesses[cell] = guess
        else:
            self.guesses.pop(cell, None)
        self._update(cell)

    def set_answers(self, cell: Cell, answers: Sequence[Answer]) -> None:
        self.answers[cell] = list(answers)
        self.answered[cell] = last.number if (last := self.last_answer(cell)) else 0
        self._update(cell)

    def unsettle(self, row: int) -> None:
        """What was sure of a product may not be, given a new answer about it."""
        for cell in self.cells_of(row):
            if (guess := self.guesses.get(cell)) and guess.is_sure:
                self.set_guess(cell, guess._replace(is_sure=False))

    def cells_of(self, row: int) -> list[Cell]:
        return [(row, column) for column in range(len(self.names))]

    def cells_in(self, *states: State) -> Iterator[Cell]:
        rows, columns = np.isin(self.states, states).nonzero()
        return zip(rows.tolist(), columns.tolist(), strict=True)

    def value(self, cell: Cell) -> str:
        return self.texts[self.value_ids[cell]]

    def members(self, cell: Cell) -> list[str]:
        """A settled cell's labels."""
        if self.states[cell] == State.GIVEN:
            return list(self.products[cell[0]].labels[self.names[cell[1]]])
        return self.values[cell[1]].members(self.value(cell)) or [NO_VALUE]

    def label_counts(self) -> NDArray[np.intp]:
        """For each attribute, the cells that a person has given or decided."""
        return np.isin(self.states, (State.GIVEN, State.DECIDED)).sum(axis=0)

    def counts(self) -> Counter[State]:
        found = np.bincount(self.states.ravel(), minlength=len(State))
        return Counter(dict(zip(State, found.tolist(), strict=True)))
