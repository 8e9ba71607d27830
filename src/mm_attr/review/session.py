"""Settling the cells that a fill left for review, and merging the decisions into the catalogue."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mm_attr.attributes.predicting.run import ModelSource, PredictionRun
from mm_attr.catalogue.files import file_version
from mm_attr.catalogue.layout import Layout
from mm_attr.errors import InputError
from mm_attr.hub.outputs import DECISIONS_SUFFIX
from mm_attr.review import typed
from mm_attr.review.board import Cell, Guess, State
from mm_attr.review.file import beside
from mm_attr.review.guessing import guess_products
from mm_attr.review.merging import Location, merged_texts, reviewed_name, write_merged
from mm_attr.review.opening import filled_catalogue, open_review
from mm_attr.review.record import Answer, DecisionRecord, Kind, Written

logger = logging.getLogger(__name__)

SPREADSHEET = "the review file"


class Said(NamedTuple):
    """What a reviewer says of a cell.

    Attributes:
        value: The decision, which is empty if the attribute does not apply, or what is rejected.
        seen: The number of the cell's last answer when it was shown. None overrules any.
        is_new: Confirms a value that the attribute does not have.
    """

    key: str
    attribute: str
    kind: Kind
    value: str = ""
    seen: int | None = None
    is_new: bool = False


class Conflict(NamedTuple):
    """`said` was not saved, as someone else answered first."""

    said: Said
    first: Answer


class ReviewSession:
    """The cells of one fill. Each decision is on disk when its call returns.

    By default the filled catalogue and the model are those beside the review file. `lock` is for
    threads that share a session. `stale` has the products whose guesses predate an answer.
    """

    def __init__(
        self,
        review: Location,
        model: ModelSource | None = None,
        layout: Layout | None = None,
        inputs: str = "both",
    ) -> None:
        self.review, self.layout = Path(review), layout or Layout()
        self.filled = filled_catalogue(self.review)
        self.record = DecisionRecord(beside(self.filled, DECISIONS_SUFFIX))
        self._model, self._inputs = model, inputs
        self.lock, self.changes = threading.RLock(), 0
        self._versions: list[object] = [None, None, None]
        self.refresh()

    def refresh(self) -> None:
        """Take in what another program has done to the files: a new fill, or typed decisions."""
        filled, reviews = file_version(self.filled), typed.review_files(self.review)
        versions = [filled, list(map(file_version, reviews)), self.record.version()]
        if versions[0] != self._versions[0]:
            self._open()
        if versions[::2] != self._versions[::2]:
            self._place_answers()
        if versions[1] != self._versions[1]:
            self._take_typed()
        self._versions = [*versions[:2], self._versions[2]]

    def _open(self) -> None:
        self.run = PredictionRun.start(self._model or beside(self.filled, ".model"), self._inputs)
        self.opened = open_review(self.review, self.filled, self.run, self.layout)
        self.board = board = self.opened.board
        self.stale: set[int] = set()
        if not self.opened.is_whole:  # lines were filtered out, or products added
            rows = {cell[0] for cell in board.cells_in(State.ABSENT)}
            for _, guesses in guess_products(self.run, board, sorted(rows)):
                for cell in (c for c in guesses if board.states[c] == State.ABSENT):
                    board.set_guess(cell, guesses[cell])

    def _place_answers(self) -> None:
        self._versions[2], answers = self.record.version(), self.record.answers()
        rows = self.opened.places.find_all(each.product for each in answers)
        self._cells = {
            a.number: self.opened.cell(rows.get(a.product), a.attribute) for a in answers
        }
        self._answers = {answer.number: answer for answer in answers}
        by_cell: dict[Cell, list[Answer]] = defaultdict(list, {c: [] for c in self.board.answers})
        for answer in answers:
            if cell := self._cells[answer.number]:
                by_cell[cell].append(answer)
        for cell, found in by_cell.items():
            self.board.set_answers(cell, found)
        self.changes += 1

    def _take_typed(self) -> None:
        taken, board = self.record.typed(), self.board
        lines = {key: line for key, line in typed.typed_lines(self.review) if key not in taken}
        rows, answers = self.opened.places.find_all(x.product for x in lines.values()), []
        for line in lines.values():
            answer = Answer(line.product, line.attribute, Kind.HELD, line.decision)
            if cell := self.opened.cell(rows.get(line.product), line.attribute):
                text, values = board.products[cell[0]].text, board.values[cell[1]]
                answer = self._answer(cell, *typed.meaning(line.decision, line.value, values, text))
            answers.append((cell, answer._replace(reviewer=SPREADSHEET)))
        if answers:
            self._save(answers, lines)

    def _answer(self, cell: Cell, kind: Kind, value: str) -> Answer:
        board = self.board
        shown = board.value(cell) if board.states[cell] == State.SURE else board.in_file(cell)
        return Answer(
            self.opened.places.identities[cell[0]], board.names[cell[1]], kind, value, shown
        )

    def _save(
        self, answers: Sequence[tuple[Cell | None, Answer]], lines: Iterable[str] = ()
    ) -> None:
        rows = {cell[0] for cell, _ in answers if cell}
        saved = self.record.add([each for _, each in answers], self._keys(rows), lines)
        for (cell, _), answer in zip(answers, saved, strict=True):
            self._cells[answer.number], self._answers[answer.number] = cell, answer
            if cell:
                self.board.set_answers(cell, [*self.board.answers[cell], answer])
        self._changed(rows)

    def cells_of(self, answers: Iterable[Answer]) -> list[Cell | None]:
        return [self._cells[answer.number] for answer in answers]

    def _remove(self, answers: Sequence[Answer]) -> None:
        cells = self.cells_of(answers)
        self.record.remove(answers, self._keys(rows := {cell[0] for cell in cells if cell}))
        for cell, answer in zip(cells, answers, strict=True):
            del self._answers[answer.number]
            if cell:
                self.board.set_answers(cell, [a for a in self.board.answers[cell] if a != answer])
        self._changed(rows)

    def _keys(self, rows: Iterable[int]) -> list[str]:
        return [self.opened.keys[row] for row in rows]

    def _changed(self, rows: set[int]) -> None:
        for row in rows:
            self.board.unsettle(row)
        self.stale |= rows
        self.changes += 1
        numbers = self._answers.keys()
        self._versions[2] = [(len(numbers), max(numbers, default=None))]

    def cell(self, key: str, attribute: str) -> Cell:
        if not (cell := self.opened.cell(self.opened.rows.get(key), attribute)):
            raise InputError(f"{self.filled.name} no longer has that cell. Reload the page.")
        return cell

    def say(
        self, said: Sequence[Said], reviewer: str = "", is_check: bool = False
    ) -> list[Conflict]:
        """Save one step, except for the cells that someone else has answered meanwhile."""
        board, answers, conflicts = self.board, [], []
        for each in said:
            cell = self.cell(each.key, each.attribute)
            product, value = board.products[cell[0]], each.value
            if not (product.labels[each.attribute] or each.attribute in product.blanks):
                raise InputError(
                    f"This file cannot hold {each.attribute} for product {product.id}."
                )
            if each.kind == Kind.DECIDED and value:
                is_new = each.is_new or value in dict(board.options(cell))
                value = board.values[cell[1]].checked(value, is_new, product.text)
            last = board.last_answer(cell)
            if last and each.seen not in (None, last.number):
                if (last.kind, last.value) != (each.kind, value):
                    conflicts.append(Conflict(each._replace(value=value, is_new=True), last))
                continue
            answer = self._answer(cell, each.kind, value)
            answers.append((cell, answer._replace(reviewer=reviewer, is_check=is_check)))
        if answers:
            self._save(answers)
        return conflicts

    def decide(self, key: str, attribute: str, value: str | None) -> None:
        """Settle a cell with a value, known or new, or skip it with None.

        A set is given as `Black; White`, and an empty text says that the attribute does not apply.
        """
        kind = Kind.SKIPPED if value is None else Kind.DECIDED
        self.say([Said(key, attribute, kind, value or "", is_new=True)])

    def last_step(self, reviewer: str = "") -> list[Answer]:
        own = (a for a in reversed(self._answers.values()) if a.reviewer == reviewer)
        step = next((answer.step for answer in own), None)
        return [answer for answer in self._answers.values() if answer.step == step]

    def undo(self, reviewer: str = "") -> int:
        """Take back a reviewer's own last step, and return its number of cells."""
        if answers := self.last_step(reviewer):
            self._remove(answers)
        return len(answers)

    def settle(self, guesses: Mapping[int, Mapping[Cell, Guess]]) -> None:
        """Take new guesses for some products, unless someone has answered for them since."""
        board, changed = self.board, []
        for row in guesses.keys() - self.stale:
            before = self._sure(row)
            for cell in board.cells_of(row):
                if cell in guesses[row] or board.states[cell] in (State.OPEN, State.SURE):
                    board.set_guess(cell, guesses[row].get(cell))
            changed += [row] * ([x[:3] for x in before] != [x[:3] for x in self._sure(row)])
        if changed:
            self.record.settle(self._keys(changed), [x for row in changed for x in self._sure(row)])

    def _sure(self, row: int) -> list[tuple[str, str, str, float]]:
        board, key = self.board, self.opened.keys[row]
        cells = (cell for cell in board.cells_of(row) if board.states[cell] == State.SURE)
        return [(key, board.names[cell[1]], *board.options(cell)[0]) for cell in cells]

    @property
    def cells(self) -> list[tuple[str, str]]:
        """The product's key and the attribute of each cell that is left."""
        keys, names = self.opened.keys, self.board.names
        return [(keys[row], names[column]) for row, column in self.board.cells_in(State.OPEN)]

    def decisions(self) -> dict[tuple[str, str], str | None]:
        """Each decided cell's value, or None where it was skipped, oldest first."""
        board = self.board
        cells = sorted(board.cells_in(State.DECIDED, State.SKIPPED), key=board.answered.__getitem__)
        return {
            (self.opened.keys[cell[0]], board.names[cell[1]]): (
                board.value(cell) if board.states[cell] == State.DECIDED else None
            )
            for cell in cells
        }

    def counts(self) -> dict[str, int]:
        counts = self.board.counts()
        kinds = {"left": State.OPEN, "decided": State.DECIDED, "skipped": State.SKIPPED}
        return {name: counts[state] for name, state in kinds.items()}

    def spot_check(self) -> tuple[int, int]:
        """How many written cells were drawn at random and checked, and how many were right."""
        checks = {self._cells[n]: a for n, a in reversed(self._answers.items()) if a.is_check}
        right = [
            last.kind == Kind.DECIDED
            and self.board.values[cell[1]].bears_out(last.value, a.replaces)
            for cell, a in checks.items()
            if cell and (last := self.board.last_answer(cell)) and last.kind != Kind.SKIPPED
        ]
        return len(right), sum(right)

    def unplaced(self) -> list[str]:
        """Describe each decision that is kept, but that the merged catalogue will not have."""
        board, last, notes = self.board, {}, []
        for number, answer in self._answers.items():
            last[self._cells[number] or (answer.product, answer.attribute)] = answer
        for answer in (a for a in last.values() if a.kind in (Kind.DECIDED, Kind.HELD)):
            if not (cell := self._cells[answer.number]):
                cause = f"{self.filled.name} has no such product or attribute."
            elif answer.kind == Kind.HELD:
                cause = typed.objection(answer.value, board.values[cell[1]])
            elif board.states[cell] == State.GIVEN and not board.values[cell[1]].same(
                answer.value, board.in_file(cell)
            ):
                cause = f"The catalogue has since got {board.in_file(cell)!r}, which stays."
            else:
                continue
            product = " ".join(filter(None, [answer.product.id, answer.product.title[:60]]))
            notes.append(f"{answer.value!r} for {answer.attribute} of {product}: {cause}")
        return notes

    def merge(
        self, out: Location | None = None, changes: Location | None = None, overwrite: bool = False
    ) -> tuple[Path, int]:
        """Write the filled catalogue with the decisions in it. Return its name and their number.

        `changes` gets only the products that the fill or a person changed, for the shop's importer.
        """
        with self.lock:
            self.refresh()
            board, source, names = self.board, self.opened.source, self.opened.places.names
            texts, decided = merged_texts(board, source), board.counts()[State.DECIDED]
            if sure := list(board.cells_in(State.SURE)):  # these too must never come back as labels
                self.record.note_written(
                    Written(board.products[r].id, names[r], board.names[c], board.value((r, c)))
                    for r, c in sure
                )
            for note in self.unplaced():
                logger.warning("Held back: %s", note)
        write_merged(
            source, *texts, out := Path(out or reviewed_name(self.filled)), changes, overwrite
        )
        return out, decided
