"""The review file, with a line for each blank cell."""

import json
from collections.abc import Iterator
from pathlib import Path

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.trust.policy import NO_GUESS, UNSURE, Decision
from mm_attr.catalogue.files import without_gz
from mm_attr.catalogue.formats import open_table
from mm_attr.catalogue.formats.base import is_empty
from mm_attr.schema.values import fold

REVIEW_COLUMNS = ("id", "attribute", "value", "confidence", "filled", "alternatives", "problem")
REVIEW_SUFFIX = ".review.csv"
LEAST_ALTERNATIVE = 0.001

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def beside(out: Path, suffix: str) -> Path:
    """Name a companion of `out`: `filled.csv` gives `filled.review.csv` and `filled.model`."""
    return without_gz(out).with_suffix(suffix)


def review_line(id_: str, name: str, prediction: Prediction, decision: Decision) -> list[str]:
    written, reason = decision.sure.get(name), decision.left.get(name)
    notes = [f"Left for review: {reason}."] if reason and reason not in (UNSURE, NO_GUESS) else []
    options = prediction.options(name)
    has_best = name in prediction.estimates and prediction.estimates[name].choices
    value, confidence = written or (options[0] if has_best else ("", None))
    # After backing off to an ancestor, the deeper path is the first thing to offer.
    offered = {v: round(c, 3) for v, c in options if v != value and c >= LEAST_ALTERNATIVE}
    return [
        id_,
        name,
        value,
        "" if confidence is None else f"{confidence:.4f}",
        "true" if written else "false",
        _to_json(offered) if offered else "",
        " ".join([*prediction.problems.values(), *notes]),
    ]


def reviewed_lines(review: Path) -> Iterator[tuple[str, str, str, bool]]:
    """Yield each line's id, attribute and value, and whether the model filled it."""
    table = open_table(review, REVIEW_COLUMNS)
    id_, attribute, filled = map(table.require, ("id", "attribute", "filled"))
    value = table.find("value")
    rows = (row for row in table.rows() if not is_empty(row))
    return (
        (r[id_], r[attribute], "" if value is None else r[value], fold(r[filled]) == "true")
        for r in rows
    )
