"""Writing a copied value as its column would. No word is added, and no unit is converted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import regex

from mm_attr.attributes.modeling.extractor.measures import measures_of_unit
from mm_attr.attributes.modeling.extractor.words import NUMERAL, spaced
from mm_attr.schema.values import fold

MIN_EXAMPLES, MIN_SHARE = 3, 0.95  # for a habit
MIN_VARIED = 8  # spellings that a tidy catalogue would not have
QUANTITY = regex.compile(rf"(?<![\p{{L}}\d])({NUMERAL})( ?)(\p{{L}}+)(?![\p{{L}}\d])")
LETTERS = regex.compile(r"[\p{L}\p{M}]+(?:['\u2019]\p{L}+)?")

type Sources = Sequence[
    tuple[str, str]
]  # labels, each with the words that stood for it in its text


def _capitalised(found: regex.Match[str]) -> str:
    word = found[0]  # McQueen and iPhone are spelt on purpose
    return word.capitalize() if word.isupper() or word.islower() else word


CASES: dict[str, Callable[[str], str]] = {
    "upper": str.upper,
    "lower": str.lower,
    "title": lambda text: LETTERS.sub(_capitalised, text),
    "sentence": str.capitalize,
}


@dataclass
class Habits:
    """How a column spells.

    Attributes:
        follows_text: It spells one value in several ways, each as its product's text does.
        case: One of `CASES`, for the words that are not units.
        gap: What stands between a number and its unit.
        units: The spelling of each unit that it uses.
    """

    follows_text: bool = False
    case: str | None = None
    gap: str | None = None
    units: dict[str, str] = field(default_factory=dict)

    @classmethod
    def learn(cls, labels: Iterable[str], sources: Sources, others: Sequence[Sources] = ()) -> Self:
        """A column that was never tidied is taken to be like the catalogue's `others`."""
        is_as_found = all(label == words for label, words in sources)
        if _follow_text([sources], 2) or (is_as_found and _follow_text(others, MIN_VARIED)):
            return cls(follows_text=True)
        distinct = set(labels)
        quantities = [found for label in distinct for found in QUANTITY.findall(label)]
        spellings = defaultdict[str, list[str]](list)
        for _, _, unit in quantities:
            spellings[fold(unit)].append(unit)
        habits = cls(
            units={
                key: unit
                for key, found in spellings.items()
                if (unit := _usual(found, 1 if measures_of_unit(key) else MIN_EXAMPLES))
            }
        )
        habits.gap = _usual([gap for _, gap, unit in quantities if habits._is_unit(unit)], 2)
        worded = [w for label in distinct if (w := habits._cased(label, str.swapcase)) != label]
        for name, case in CASES.items() if len(worded) >= MIN_EXAMPLES else ():
            changed = sum(habits._cased(label, case) != label for label in distinct)
            if changed <= (1 - MIN_SHARE) * len(worded):
                habits.case = name
                break
        return habits

    def _is_unit(self, word: str) -> bool:
        return fold(word) in self.units or bool(measures_of_unit(fold(word)))

    def _cased(self, text: str, case: Callable[[str], str]) -> str:
        """A unit keeps its case: mW is not MW."""
        parts, done = [], 0
        for found in QUANTITY.finditer(text):
            if self._is_unit(found[3]):
                parts += [case(text[done : found.start()]), found[0]]
                done = found.end()
        return "".join(parts) + case(text[done:])

    def _quantity(self, found: regex.Match[str]) -> str:
        number, gap, unit = found.groups()
        if not self._is_unit(unit):
            return found[0]
        return number + (gap if self.gap is None else self.gap) + self.units.get(fold(unit), unit)

    def write(self, words: str, known: Mapping[str, str]) -> str:
        """`known` has the column's values by their `spaced` forms."""
        text = " ".join(words.split())
        if self.follows_text:
            return text
        if value := known.get(spaced(text)):
            return value
        text = QUANTITY.sub(self._quantity, text)
        return self._cased(text, CASES[self.case]) if self.case else text


def _usual(found: Sequence[str], least: int) -> str | None:
    if len(found) < least:
        return None
    ((commonest, count),) = Counter(found).most_common(1)
    return commonest if count >= MIN_SHARE * len(found) else None


def _follow_text(columns: Sequence[Sources], least_varied: int) -> bool:
    pairs = [pair for sources in columns for pair in sources]
    spellings = ({label for label, _ in sources} for sources in columns)
    varied = sum(len(labels) - len(set(map(spaced, labels))) for labels in spellings)
    tidied = sum(label != words for label, words in pairs)
    return varied >= least_varied and tidied <= (1 - MIN_SHARE) * len(pairs)
