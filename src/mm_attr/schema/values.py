"""Values and paths as text, and when two spellings are the same."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate

from mm_attr.errors import InputError

NO_VALUE = ""  # a class of its own, unlike a blank cell (None), whose value nobody has said
PATH_SEPARATOR = " > "
ARROW_IN_NAME = "\u203a"  # ">" separates levels, so this stands for it inside one
MAX_PATH_DEPTH = 32  # the deepest path sets the length of every chain
WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
Value = str | list[str] | None  # a list is a set
Values = Mapping[str, Value]
# A value, or a list of values that are all right. In a list, a path may be given as its levels.
Cell = str | Sequence[str | Sequence[str]] | None


def fold(text: str) -> str:
    """Reduce text to what tells values apart, which letter case, width and spacing do not."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=100_000)
def value_key(value: str, is_path: bool) -> str:
    if is_path:
        return fold(PATH_SEPARATOR.join(split_path(value)))
    return without_zero_fraction(fold(value))


def without_zero_fraction(text: str) -> str:
    """Undo what a table library does to a column of whole numbers with a blank: `2012.0`."""
    return number[1] if (number := WHOLE_NUMBER.fullmatch(text)) else text


def check_depth(levels: Sequence[str], cure: str = "Cut the paths with --max-depth.") -> None:
    if len(levels) > MAX_PATH_DEPTH:
        raise InputError(
            f"The path that starts {PATH_SEPARATOR.join(levels[:3])[:60]!r} has {len(levels):,} "
            f"levels, and the limit is {MAX_PATH_DEPTH}. {cure}"
        )


def split_path(path: str) -> list[str]:
    """Return the levels of `A > B > C`."""
    return [level.strip() for level in path.split(">") if level.strip()]


def path_nodes(path: str) -> list[str]:
    """Return `A`, `A > B` and `A > B > C` for `A > B > C`."""
    return list(accumulate(split_path(path), lambda above, level: above + PATH_SEPARATOR + level))


def set_text(members: Iterable[str]) -> str:
    """Spell a set as one text, as the review shows it: `Black; White`."""
    return "; ".join(member.replace(";", "\\;") for member in members)


def set_members(text: str) -> list[str]:
    parts = (part.replace("\\;", ";").strip() for part in re.split(r"(?<!\\);", text))
    return list(dict.fromkeys(filter(None, parts)))


def accepted_values(cell: Cell) -> list[str]:
    """Return the answers that a labelled cell accepts: none for a blank, several for a list."""
    values = [cell] if isinstance(cell, str) else cell or []
    return [value if isinstance(value, str) else PATH_SEPARATOR.join(value) for value in values]
