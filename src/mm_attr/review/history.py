"""What earlier fills wrote and people decided, so that only the second comes back as a label."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from datasets import Dataset, Value

from mm_attr.catalogue.dataset import label_names, products_in, relabelled
from mm_attr.errors import InputError
from mm_attr.hub.outputs import DECISIONS_SUFFIX
from mm_attr.review.file import REVIEW_SUFFIX, reviewed_lines
from mm_attr.review.placing import Places
from mm_attr.review.record import Answer, DecisionRecord, Kind, Written
from mm_attr.schema.values import NO_VALUE, set_members, value_key

logger = logging.getLogger(__name__)

Cell = tuple[int, str]  # a row and an attribute


def find_reviews(named: Iterable[str | os.PathLike[str]], beside: Iterable[object]) -> list[Path]:
    """Return the named reviews and those in these files' folders, without their suffixes."""
    suffixes, files = (REVIEW_SUFFIX, DECISIONS_SUFFIX), list(map(Path, named))
    for file in files:
        if not (file.name.endswith(suffixes) and file.is_file()):
            raise InputError(
                f"--history takes a review that fill wrote, such as filled{REVIEW_SUFFIX}, "
                f"and {file} is none."
            )
    for folder in {Path(each).parent for each in beside if isinstance(each, str | os.PathLike)}:
        files += [file for suffix in suffixes for file in folder.glob(f"*{suffix}")]
    stems = (
        file.absolute().as_posix().removesuffix(suffix)
        for file in files
        for suffix in suffixes
        if file.name.endswith(suffix)
    )
    return sorted(set(map(Path, stems)))


def without_guesses(rows: Dataset, reviews: Sequence[Path], sets: Sequence[str]) -> Dataset:
    """Blank the cells that a fill wrote and nobody confirmed, and add what people have decided."""
    if not reviews:
        return rows
    has_names = rows.features["image"] == Value("string")  # other photos would be decoded
    products = list(products_in(rows if has_names else rows.remove_columns("image")))
    places, path = Places(products), label_names(rows)[1]
    histories = [History(review, places, path, sets) for review in reviews]
    guesses = {cell for history in histories for cell in history.guesses()}
    decided = {
        cell: history.members(cell[1], answer.value) or [NO_VALUE]
        for history in histories
        for cell, answer in history.decided().items()
        if cell in guesses or history.holds(cell, answer.replaces)
    }
    if unconfirmed := len(guesses - decided.keys()):
        logger.info(
            "%s cells are set aside: a fill wrote them, and nobody has confirmed them.",
            f"{unconfirmed:,}",
        )
    if decided:
        logger.info("%s decisions from the review count as labels.", f"{len(decided):,}")
    return relabelled(rows, {cell: [] for cell in guesses} | decided)


class History:
    """One review, laid beside a catalogue. Its ids count only if they name the same products."""

    def __init__(self, review: Path, places: Places, path: str | None, sets: Sequence[str]) -> None:
        self.places, self.products, self.path, self.sets = places, places.products, path, sets
        self.record = record = DecisionRecord(Path(f"{review}{DECISIONS_SUFFIX}"))
        self.written, known = record.written(), record.products()
        agree = [places.names[row] == title for id_, title in known for row in self._by_id[id_]]
        if not known:  # a review of format 1 has only its lines
            with suppress(InputError, OSError):
                lines = reviewed_lines(Path(f"{review}{REVIEW_SUFFIX}"))
                self.written += [
                    Written(line.product.id, line.product.name, line.attribute, line.value)
                    for line in lines
                    if line.is_filled
                ]
            agree = [
                self.holds((row, each.attribute), each.value)
                for each in self.written
                for row in self._by_id[each.id]
                if self.products[row].labels.get(each.attribute)
            ]
        self.trusts_ids = 2 * sum(agree) > len(agree)

    @cached_property
    def _by_id(self) -> Mapping[str, list[int]]:
        rows = defaultdict(list)
        for row, product in enumerate(self.products):
            rows[product.id].append(row)
        return rows

    def _rows(self, id_: str, title: str) -> list[int]:
        same_id, names = self._by_id[id_], self.places.names
        both = [row for row in same_id if names[row] == title and (title or self.trusts_ids)]
        return both or self.places.by_name.get(title) or (same_id if self.trusts_ids else [])

    def members(self, name: str, text: str) -> list[str]:
        return set_members(text) if name in self.sets else [text] * bool(text)

    def holds(self, cell: Cell, text: str) -> bool:
        """Say whether a cell has this value. A blank one has any that it might have had."""
        labels, is_path = self.products[cell[0]].labels.get(cell[1], ()), cell[1] == self.path
        ours, theirs = (
            {value_key(v, is_path) for v in x} for x in (self.members(cell[1], text), labels)
        )
        return ours == theirs or not labels

    def guesses(self) -> Iterator[Cell]:
        for each in self.written:
            for row in self._rows(each.id, each.title):
                cell = row, each.attribute
                if self.products[row].labels.get(each.attribute) and self.holds(cell, each.value):
                    yield cell

    def decided(self) -> dict[Cell, Answer]:
        """Each cell's last answer, if that was a decision."""
        answers = [each for each in self.record.answers() if each.kind != Kind.HELD]
        rows = self.places.find_all((each.product for each in answers), self.trusts_ids)
        last = {(rows[a.product], a.attribute): a for a in answers if a.product in rows}
        return {
            (row, name): answer
            for (row, name), answer in last.items()
            if answer.kind == Kind.DECIDED and name in self.products[row].labels
        }
