"""The review file, with a line for each blank cell."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from mm_attr.attributes.decoding.marginals import Scored
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.trust.policy import NO_GUESS, UNSURE, Decision
from mm_attr.catalogue.files import looks_like_formula, without_gz
from mm_attr.catalogue.formats import open_table
from mm_attr.catalogue.formats.base import is_empty
from mm_attr.errors import InputError
from mm_attr.review.placing import Identity, loose

REVIEW_COLUMNS = (
    *("id", "attribute", "value", "confidence", "filled", "alternatives", "problem", "quote"),
    *("title", "decision", "key"),
)
REVIEW_SUFFIX = ".review.csv"
LEAST_ALTERNATIVE = 0.001
# A spreadsheet saves these in its own language.
TRUE = {"true", "1", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"}

_to_json = json.JSONEncoder(ensure_ascii=False).encode


class Line(NamedTuple):
    """`options` starts with any `value`. `is_edited` says that someone changed that."""

    product: Identity
    attribute: str
    value: str
    is_filled: bool
    options: Scored
    problem: str
    quote: str
    decision: str
    is_edited: bool


def beside(out: Path, suffix: str) -> Path:
    """Name a companion of `out`: `filled.csv` gives `filled.review.csv` and `filled.model`."""
    return without_gz(out).with_suffix(suffix)


def review_stem(review: Path) -> Path:
    return review.with_name(review.name.removesuffix(REVIEW_SUFFIX))


def _check(value: str) -> str:
    return f"{crc32(loose(value).encode(errors='replace')) % 4096:03x}"


def review_line(
    product: Identity, name: str, prediction: Prediction, decision: Decision, typed: str = ""
) -> list[str]:
    written, reason = decision.sure.get(name), decision.left.get(name)
    notes = [f"Left for review: {reason}."] if reason and reason not in (UNSURE, NO_GUESS) else []
    options = prediction.options(name)
    has_best = name in prediction.estimates and prediction.estimates[name].choices
    value, confidence = written or (options[0] if has_best else ("", None))
    # After backing off to an ancestor, the deeper path is the first thing to offer.
    offered = {v: round(c, 3) for v, c in options if v != value and c >= LEAST_ALTERNATIVE}
    return [
        product.id,
        name,
        value,
        "" if confidence is None else f"{confidence:.4f}",
        "true" if written else "false",
        _to_json(offered) if offered else "",
        " ".join([*prediction.problems.values(), *notes]),
        prediction.quotes.get(name, ""),
        product.title,
        typed,
        # No spreadsheet takes this for a number or a date, as it may an id or a title.
        f"row{product.number}_{product.name}_{_check(value)}",
    ]


def reviewed_lines(review: Path) -> Iterator[Line]:
    """Columns are found by their names. Format 1 has only the first seven."""
    table = open_table(review, REVIEW_COLUMNS)
    for name in ("id", "attribute", "filled"):
        table.require(name)
    columns = list(map(table.find, REVIEW_COLUMNS))
    for row in (row for row in table.rows() if not is_empty(row)):
        id_, name, value, chance, filled, others, problem, quote, title, decision, key = (
            "" if column is None else _unquoted(row[column].strip()) for column in columns
        )
        number, title_key, check = [*key.removeprefix("row").split("_"), "", ""][:3]
        product = Identity(id_, title, title_key, int(number) if number.isdecimal() else 0)
        is_filled, is_edited = loose(filled) in TRUE, check not in ("", _check(value))
        options = _options("" if is_edited else value, chance, others)
        yield Line(product, name, value, is_filled, options, problem, quote, decision, is_edited)


def _unquoted(text: str) -> str:
    return text[1:] if text[:1] == "'" and looks_like_formula(text[1:]) else text


def _options(value: str, confidence: str, alternatives: str) -> Scored:
    """They only save predicting again, so whatever a spreadsheet has spoilt is left out."""
    options: Scored = []
    with suppress(ValueError, AttributeError, TypeError):
        options += [(value, min(1, float(confidence.replace(",", "."))))] if value else []
        options += [(v, float(c)) for v, c in json.loads(alternatives or "{}").items()]
    return options


def check_columns(review: Path) -> None:
    """A column of someone's own would be lost when the file is written again."""
    table = open_table(review, REVIEW_COLUMNS)
    known = set(map(table.find, REVIEW_COLUMNS))
    for column, name in enumerate(table.header):
        if column not in known and any(row[column:][:1] > [""] for row in table.rows()):
            raise InputError(f"It has a column {name!r}, which a new review would lose.")
