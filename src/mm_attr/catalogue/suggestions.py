"""Guessing which columns someone would want to learn."""

import re
import shlex
from collections import Counter
from collections.abc import Collection
from itertools import islice

from mm_attr.catalogue.shops.base import Shop

SAMPLE_ROWS, MAX_SUGGESTED, MAX_VALUE_CHARACTERS = 2000, 8, 40
FREE_TEXT_VALUES, FREE_TEXT_SHARE = 100, 0.7
CATEGORY = re.compile("categor", re.IGNORECASE)
# Their values repeat too, but no title or photo tells them.
BOOKKEEPING = re.compile(
    r"^(variant|option|attribute \d|seo)|status|publish|stock|price|tax|visib|availab|condition"
    r"|image|link|gift|ship|weight|invent|_(id|code)$|\bcost\b|\bqty\b|\bsku\b|^(url|meta)_",
    re.IGNORECASE,
)


def suggested_options(shop: Shop, inputs: Collection[int | None]) -> str:
    """Return options for the columns whose values are short words, and repeat."""
    rows = [row for row in islice(shop.rows(), SAMPLE_ROWS) if not shop.is_variant(row, None)]
    paths, attributes = [], []
    for index, name in enumerate(map(str.strip, shop.table.header)):
        cells = [cell for row in rows if (cell := row[index].strip())]
        values = set(cells).difference(shop.blanks)
        if index in inputs or "," in name or BOOKKEEPING.search(name) or not values:
            continue
        if CATEGORY.search(name) and any(">" in value or "/" in value for value in values):
            paths.append(name)
        elif 1 < len(values) <= len(cells) / 2 and _are_words(values):
            attributes.append(name)
    options = ["--path", paths[0]] if paths else []
    options += ["--attributes", ",".join(attributes[:MAX_SUGGESTED])] if attributes else []
    return shlex.join(options)


def looks_like_free_text(values: Counter[str]) -> bool:
    return len(values) > FREE_TEXT_VALUES and len(values) > FREE_TEXT_SHARE * values.total()


def is_worth_learning(name: str, values: Counter[str]) -> bool:
    """Say whether a shop's own attribute describes products, in words that recur."""
    recurs = 1 < len(values) < values.total()
    return recurs and not BOOKKEEPING.search(name) and _are_words(set(values))


def _are_words(values: set[str]) -> bool:
    if {value.casefold() for value in values} <= {"true", "false", "yes", "no"}:
        return False
    is_short = sum(map(len, values)) <= MAX_VALUE_CHARACTERS * len(values)
    return is_short and 2 * sum(any(map(str.isalpha, value)) for value in values) > len(values)
