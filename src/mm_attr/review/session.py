"""Settling the cells that a fill left for review, and merging the decisions into the catalogue."""

import logging
import threading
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
from mm_attr.review.ledger import Ledger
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
        self.ledger = Ledger(self.board)
        for answer in answers:
            self.ledger.add(self.opened.cell(rows.get(answer.product), answer.attribute), answer)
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
            self.ledger.add(cell, answer)
        self._changed(rows)

    def _keys(self, rows: Iterable[int]) -> list[str]:
        return [self.opened.keys[row] for row in rows]

    def _changed(self, rows: set[int]) -> None:
        for row in rows:
            self.board.unsettle(row)
        self.stale |= rows
        self.changes += 1
        self._versions[2] = self.ledger.version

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

    def undo(self, reviewer: str = "") -> list[Cell]:
        """Take back a reviewer's own last step, and return its cells."""
        if not (answers := self.ledger.last_step(reviewer)):
            return []
        cells = [cell for answer in answers if (cell := self.ledger.cells[answer.number])]
        self.record.remove(answers, self._keys(rows := {row for row, _ in cells}))
        for answer in answers:
            self.ledger.remove(answer)
        self._changed(rows)
        return cells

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

    def unplaced(self) -> list[str]:
        """Describe each decision that is kept, but that the merged catalogue will not have."""
        return [
            f"{a.value!r} for {a.attribute} of {a.product.id} {a.product.title:.60}: {cause}"
            for a, cause in self.ledger.held_back()
        ]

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
