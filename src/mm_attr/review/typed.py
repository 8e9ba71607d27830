"""Decisions that were typed into the review file."""

from collections.abc import Iterator
from pathlib import Path

from mm_attr.catalogue.files import digest
from mm_attr.errors import InputError
from mm_attr.review.file import Line, reviewed_lines
from mm_attr.review.record import Kind
from mm_attr.review.values import UnknownValueError, Values
from mm_attr.schema.values import fold

ACCEPTS = {"ok", "yes", "y", "x", "\u2713", "\u2714"}
DOES_NOT_APPLY = {"n/a", "none", "-", "does not apply"}
NEW = "new:"
EDITED = "value changed to:"


def review_files(review: Path) -> list[Path]:
    """A spreadsheet may have saved its own kind of file beside it."""
    return [file for file in (review, review.with_suffix(".xlsx")) if file.exists()]


def typed_lines(review: Path) -> Iterator[tuple[str, Line]]:
    """Yield the lines that someone has written on, each with a key by which it is taken once."""
    for file in review_files(review):
        for line in reviewed_lines(file):
            if line.is_edited and not line.decision:
                line = line._replace(decision=f"{EDITED} {line.value}")
            if line.decision:
                yield (
                    digest(line.product[2:4], line.product.id, line.attribute, line.decision),
                    line,
                )


def meaning(typed: str, suggestion: str, values: Values, product_text: str) -> tuple[Kind, str]:
    """Return what a person meant, or else what they typed, to be held back."""
    try:
        return Kind.DECIDED, value_of(typed, suggestion, values, product_text)
    except InputError:
        return Kind.HELD, typed


def value_of(typed: str, suggestion: str, values: Values, product_text: str) -> str:
    """A value of the attribute's own outranks a word such as `yes` or `none`."""
    if typed.startswith(EDITED):
        raise InputError("Type a value under `decision`. A spreadsheet may have changed this one.")
    word, is_new = fold(typed), fold(typed).startswith(NEW)
    if word in DOES_NOT_APPLY | ACCEPTS and not values.known(typed):
        if word in DOES_NOT_APPLY:
            return ""
        if not suggestion:
            raise InputError("There is no suggestion to accept. Type the value.")
        return values.checked(suggestion, True)
    try:
        return values.checked(typed.partition(":")[2] if is_new else typed, is_new, product_text)
    except UnknownValueError as error:
        raise InputError(f"{error} If it is a new one, type `{NEW} {typed}`.") from None


def objection(typed: str, values: Values) -> str:
    """Say why something was held back."""
    try:
        value_of(typed, "", values, "")
    except InputError as error:
        return str(error)
    return "The attribute has that value now. Choose it on the page, or type it after `new:`."
