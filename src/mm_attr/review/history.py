"""What earlier fills wrote, so that a guess never comes back as a label."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from datasets import Dataset

from mm_attr.catalogue.dataset import label_names, products_in
from mm_attr.errors import InputError
from mm_attr.hub.outputs import DECISIONS_SUFFIX
from mm_attr.review.file import REVIEW_SUFFIX, reviewed_lines
from mm_attr.review.record import DecisionRecord, Written, title_key
from mm_attr.schema.product import Product
from mm_attr.schema.values import set_members, split_path, value_key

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
    products, path = list(products_in(rows.remove_columns("image"))), label_names(rows)[1]
    guesses: set[Cell] = set()
    decided: dict[Cell, list[str]] = {}
    for review in reviews:
        history = _History(review, products, path, sets)
        guesses |= set(history.guesses())
        decided |= history.decided()
    decided = {
        (r, n): v for (r, n), v in decided.items() if (r, n) in guesses or not products[r].labels[n]
    }
    if unconfirmed := len(guesses - decided.keys()):
        logger.info(
            "%s cells are set aside: a fill wrote them, and nobody has confirmed them.",
            f"{unconfirmed:,}",
        )
    if decided:
        logger.info("%s decisions from the review count as labels.", f"{len(decided):,}")
    if not guesses and not decided:
        return rows

    def relabelled(labels: Mapping[str, Any], row: int) -> dict[str, Any]:
        cells = dict(labels)
        for name in (n for n in labels if (row, n) in guesses or (row, n) in decided):
            values, is_list = decided.get((row, name), []), isinstance(labels[name], list)
            cells[name] = (
                list(map(split_path, values))
                if name == path
                else values
                if is_list
                else next(iter(values), None)
            )
        return {"labels": cells}

    return rows.map(
        relabelled, True, input_columns="labels", features=rows.features, keep_in_memory=True
    )


class _History:
    """One review, laid beside a catalogue. Its ids count only if they name the same products."""

    def __init__(
        self, review: Path, products: Sequence[Product], path: str | None, sets: Sequence[str]
    ) -> None:
        self.products, self.path, self.sets = products, path, sets
        record = DecisionRecord(Path(f"{review}{DECISIONS_SUFFIX}"))
        self.written, self.decisions, known = record.written(), record.rows(), record.products()
        self.by_id: dict[str, list[int]] = {}
        self.by_title: dict[str, list[int]] = {}
        self.titles = [title_key(product.text) for product in products]
        for row, (product, title) in enumerate(zip(products, self.titles, strict=True)):
            self.by_id.setdefault(product.id, []).append(row)
            self.by_title.setdefault(title, []).append(row)
        self.title_of = dict(known)
        agree = [
            self.titles[row] == title for id_, title in known for row in self.by_id.get(id_, ())
        ]
        if not known:  # a review of format 1 has only its lines
            with suppress(InputError, OSError):
                lines = reviewed_lines(Path(f"{review}{REVIEW_SUFFIX}"))
                self.written = [
                    Written(id_, "", name, value) for id_, name, value, filled in lines if filled
                ]
            cells = ((row, each) for each in self.written for row in self.by_id.get(each.id, ()))
            agree = [
                self._has(row, each)
                for row, each in cells
                if products[row].labels.get(each.attribute)
            ]
        self.trusts_ids = 2 * sum(agree) > len(agree)

    def _rows(self, id_: str, title: str) -> list[int]:
        same_id, same_title = self.by_id.get(id_, []), self.by_title.get(title, []) if title else []
        both = [row for row in same_id if self.titles[row] == title and (title or self.trusts_ids)]
        return both or same_title or (same_id if self.trusts_ids else [])

    def _members(self, name: str, text: str) -> list[str]:
        return set_members(text) if name in self.sets else [text]

    def _has(self, row: int, cell: Written) -> bool:
        labels, members = (
            self.products[row].labels.get(cell.attribute, ()),
            self._members(cell.attribute, cell.value),
        )
        ours, theirs = (
            {value_key(v, cell.attribute == self.path) for v in x} for x in (members, labels)
        )
        return ours == theirs

    def guesses(self) -> Iterator[Cell]:
        for cell in self.written:
            yield from (
                (row, cell.attribute)
                for row in self._rows(cell.id, cell.title)
                if self._has(row, cell)
            )

    def decided(self) -> dict[Cell, list[str]]:
        """A decision that fits several products is given to none."""
        return {
            (rows[0], name): self._members(name, value)
            for _, id_, name, value in self.decisions
            if value and len(rows := self._rows(id_, self.title_of.get(id_, ""))) == 1
            if name in self.products[rows[0]].labels
        }
