"""The review file, with a line for each blank cell."""

import json
from pathlib import Path

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.catalogue.files import without_gz

REVIEW_COLUMNS = ("id", "attribute", "value", "confidence", "filled", "alternatives", "problem")
REVIEW_SUFFIX = ".review.csv"
LEAST_ALTERNATIVE = 0.001

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def beside(out: Path, suffix: str) -> Path:
    """Name a companion of `out`: `filled.csv` gives `filled.review.csv` and `filled.model`."""
    return without_gz(out).with_suffix(suffix)


def review_line(
    id_: str, name: str, prediction: Prediction, written: tuple[str, float] | None
) -> list[str]:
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
        " ".join(prediction.problems.values()),
    ]
