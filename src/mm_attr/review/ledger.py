"""A record's answers, each beside the cell that it was found to be about."""

from collections.abc import Iterator
from itertools import dropwhile, takewhile

from mm_attr.review import typed
from mm_attr.review.board import Board, Cell, State
from mm_attr.review.record import Answer, Kind


class Ledger:
    """Keeps a board's answers up to date. No question to it reads them all."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.cells: dict[int, Cell | None] = {}  # these are by the answers' numbers, oldest first
        self._answers: dict[int, Answer] = {}
        self._checks: dict[int, Answer] = {}
        self._suspects: dict[int, Answer] = {}
        for cell in list(board.answers):
            board.set_answers(cell, [])

    def add(self, cell: Cell | None, answer: Answer) -> None:
        self.cells[answer.number], self._answers[answer.number] = cell, answer
        if cell:
            self.board.set_answers(cell, [*self.board.answers[cell], answer])
        if answer.is_check:
            self._checks[answer.number] = answer
        if not cell or answer.kind == Kind.HELD or self.board.is_overruled(cell, answer):
            self._suspects[answer.number] = answer

    def remove(self, answer: Answer) -> None:
        for kept in (self._answers, self._checks, self._suspects):
            kept.pop(answer.number, None)
        if cell := self.cells.pop(answer.number):
            self.board.set_answers(cell, [a for a in self.board.answers[cell] if a != answer])

    @property
    def version(self) -> object:
        """What the record's own version is, unless another program has added to it."""
        return [(len(self._answers), next(reversed(self._answers), None))]

    def last_step(self, reviewer: str) -> list[Answer]:
        own = dropwhile(lambda each: each.reviewer != reviewer, reversed(self._answers.values()))
        if not (last := next(own, None)):
            return []
        return [last, *takewhile(lambda each: each.step == last.step, own)][::-1]

    def spot_check(self) -> tuple[int, int]:
        """How many written cells were drawn at random and checked, and how many were right."""
        firsts = {self.cells[number]: each for number, each in reversed(self._checks.items())}
        right = [
            last.kind == Kind.DECIDED
            and self.board.values[cell[1]].bears_out(last.value, first.replaces)
            for cell, first in firsts.items()
            if cell and (last := self.board.last_answer(cell)) and last.kind != Kind.SKIPPED
        ]
        return len(right), sum(right)

    def held_back(self) -> Iterator[tuple[Answer, str]]:
        """Yield each decision that the merged catalogue will not have, with the cause."""
        board, cells = self.board, self.cells
        last = {cells[n] or (a.product, a.attribute): a for n, a in self._suspects.items()}
        for answer in (a for a in last.values() if a.kind in (Kind.DECIDED, Kind.HELD)):
            if not (cell := cells[answer.number]):
                yield answer, "The catalogue has no such product or attribute."
            elif board.answers[cell][-1] != answer:
                continue
            elif answer.kind == Kind.HELD:
                yield answer, typed.objection(answer.value, board.values[cell[1]])
            elif board.states[cell] == State.GIVEN and not board.values[cell[1]].same(
                answer.value, given := board.in_file(cell)
            ):
                yield answer, f"The catalogue has since got {given!r}, which stays."
