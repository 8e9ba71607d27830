"""What a new fill owes to the review that it is about to replace."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

from mm_attr.attributes.predicting.run import ModelSource
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.reader import Catalogue
from mm_attr.errors import InputError
from mm_attr.hub.outputs import DECISIONS_SUFFIX, Output
from mm_attr.review.file import check_columns, review_stem
from mm_attr.review.placing import Places
from mm_attr.review.record import DecisionRecord, Kind
from mm_attr.review.session import ReviewSession
from mm_attr.review.typed import typed_lines

logger = logging.getLogger(__name__)


def _record(review: Path) -> DecisionRecord:
    return DecisionRecord(Path(f"{review_stem(review)}{DECISIONS_SUFFIX}"))


def take_typed_decisions(
    review: Output, model: ModelSource | None, layout: Layout, inputs: str
) -> None:
    """Put into the record what was typed into the review file, which may then be replaced."""
    record = _record(review.path)
    if not (review.path.is_file() and record.file.exists()):
        return
    try:
        if {key for key, _ in typed_lines(review.path)} - record.typed():
            columns = replace(layout, attributes=(), path=None, values=None, taxonomy=None)
            for note in ReviewSession(review.path, model, columns, inputs).unplaced():
                logger.warning("Held back: %s", note)
        check_columns(review.path)
    except InputError as error:
        if review.overwrite:
            return
        raise InputError(
            f"{review.path} has been edited, and not all of it can be taken in. {error} "
            "Keep a copy elsewhere, and pass --overwrite."
        ) from error
    review.accept_edits()


@dataclass
class Earlier:
    """By a product's number and an attribute: the cells that are decided, and what is held back."""

    decided: set[tuple[int, str]] = field(default_factory=set)
    held: dict[tuple[int, str], str] = field(default_factory=dict)

    @classmethod
    def find(cls, review: Path, source: Catalogue) -> Earlier:
        if not (answers := _record(review).answers()):
            return cls()
        places = Places.of(source)
        rows = places.find_all(answer.product for answer in answers)
        last = {(rows[a.product] + 1, a.attribute): a for a in answers if a.product in rows}
        return cls(
            {cell for cell, answer in last.items() if answer.kind == Kind.DECIDED},
            {cell: answer.value for cell, answer in last.items() if answer.kind == Kind.HELD},
        )
