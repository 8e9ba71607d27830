"""Values and paths as text, and when two spellings are the same."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate

NO_VALUE = ""  # a class of its own, unlike a blank cell (None), whose value nobody has said
PATH_SEPARATOR = " > "
Values = Mapping[str, str | None]
# A value, or a list of values that are all right. In a list, a path may be given as its levels.
Cell = str | Sequence[str | Sequence[str]] | None


def fold(text: str) -> str:
    """Reduce text to what tells values apart, which letter case, width and spacing do not."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=100_000)
def value_key(value: str, is_path: bool) -> str:
    return fold(PATH_SEPARATOR.join(split_path(value)) if is_path else value)


def split_path(path: str) -> list[str]:
    """Return the levels of `A > B > C`."""
    return [level.strip() for level in re.split(">+", path) if level.strip()]


def path_nodes(path: str) -> list[str]:
    """Return `A`, `A > B` and `A > B > C` for `A > B > C`."""
    return list(accumulate(split_path(path), lambda above, level: above + PATH_SEPARATOR + level))


def accepted_values(cell: Cell) -> list[str]:
    """Return the answers that a labelled cell accepts: none for a blank, several for a list."""
    values = [cell] if isinstance(cell, str) else cell or []
    return [value if isinstance(value, str) else PATH_SEPARATOR.join(value) for value in values]
