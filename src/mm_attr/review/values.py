"""The values that a person may give a cell: finding them, and checking what was typed."""

import re
from collections import Counter
from difflib import get_close_matches
from functools import cached_property
from heapq import nsmallest
from typing import NamedTuple

from mm_attr.catalogue.files import looks_like_formula
from mm_attr.catalogue.labels import LabelColumns
from mm_attr.encoders.grams import words_in
from mm_attr.errors import InputError
from mm_attr.schema.chain import Schema
from mm_attr.schema.values import path_nodes, set_text, split_path, value_key

MAX_VALUE_CHARACTERS = 1000
MAX_MATCHES, MAX_NEAR, MAX_COPIED_WORDS = 12, 4, 4


class UnknownValueError(InputError):
    """A value that would do, if someone confirmed it as new."""


class Match(NamedTuple):
    """`kind` is `known`, `text` for words of the product's own, or `near` for a likely typo."""

    value: str
    kind: str


class Values:
    """One attribute's. `used` counts those that the catalogue or a decision has."""

    def __init__(self, name: str, schema: Schema, labels: LabelColumns) -> None:
        self.name, self.schema, self.labels, self.used = name, schema, labels, Counter[str]()
        self.attribute, self.is_set = schema[name], name in labels.sets

    def members(self, text: str) -> list[str]:
        return self.labels.typed_members(self.name, text) if text else []

    def text(self, members: list[str]) -> str:
        return set_text(members) if self.is_set else "".join(members[:1])

    def same(self, one: str, other: str) -> bool:
        keys = ({self._key(member) for member in self.members(text)} for text in (one, other))
        return one == other or next(keys) == next(keys)

    def bears_out(self, right: str, written: str) -> bool:
        """An ancestor of the right path is true, if less exact."""
        is_path = self.attribute.is_path and not self.is_set
        return self.same(right, written) or (is_path and written in path_nodes(right))

    def may_write(self, value: str) -> bool:
        """As in a fill, except that a handle which a person has chosen may be written too."""
        is_used = all(member in self.used for member in self.members(value))
        name, labels = self.name, self.labels
        return (is_used or labels.may_guess(name, value)) and bool(labels.written(name, value))

    def count(self, text: str, change: int) -> None:
        for member in self.members(text):
            self.used[member] += change
            if not self.used[member]:
                del self.used[member]

    def _key(self, value: str) -> str:
        return value_key(value, self.attribute.is_path)

    def checked(self, typed: str, is_new: bool, product_text: str = "") -> str:
        """Return a value or a set in the attribute's own spelling. `is_new` lets it be unknown."""
        members = self.members(typed := typed.strip())
        if not (members and 0 < len(typed) <= MAX_VALUE_CHARACTERS and typed.isprintable()):
            raise InputError(f"A value is one line of 1 to {MAX_VALUE_CHARACTERS:,} characters.")
        found = (self._member(each, is_new, product_text) for each in members)
        if not self.labels.written(self.name, text := self.text(list(dict.fromkeys(found)))):
            raise InputError("This file cannot hold those values in one cell. Give fewer.")
        return text

    def _member(self, value: str, is_new: bool, product_text: str) -> str:
        name, labels, field = self.name, self.labels, self.labels.columns[self.name]
        known = self.known(value) or (field.standard and self.known(field.spell(value)))
        if looks_like_formula(value) and not known:
            raise InputError("A spreadsheet would take that value for a formula. Reword it.")
        if not labels.is_value(value):
            raise InputError(f"{value!r} stands for no value. Answer that it does not apply.")
        value = known or self.schema.spellings(name, value)[0]
        cell = labels.written(name, self.text([value]))
        is_cut = self.attribute.is_path and not self.same(
            self.text(labels.of_cell(name, cell)), value
        )
        if not cell or (is_cut and not known):
            cause = "is not in the taxonomy, or this file cannot hold it"
            raise InputError(f"{value!r} {cause}.{self._hint(value)}")
        is_copied = self.attribute.is_open and _spaced(value) in _spaced(product_text)
        if not (known or is_new or is_copied):
            raise UnknownValueError(f"{name} has no value {value!r}.{self._hint(value)}")
        return value

    def known(self, value: str) -> str:
        if self.schema.knows(self.name, value):
            return self.schema.spellings(self.name, value)[0]
        return next((each for each in self.used if self._key(each) == self._key(value)), "")

    def _hint(self, value: str) -> str:
        near = [match.value for match in self.search(value)][:2]
        return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""

    @cached_property
    def _listed(self) -> dict[str, tuple[str, str]]:
        values = (
            m for value in self.attribute.values for m in self.labels.members(self.name, value)
        )
        return {value: self._searched(value) for value in values if value}

    def _searched(self, value: str) -> tuple[str, str]:
        return _spaced(value), _spaced(split_path(value)[-1] if self.attribute.is_path else value)

    def search(self, query: str, product_text: str = "") -> list[Match]:
        """Every word typed must be in a value. Those that the shop uses come first."""
        values = self._listed | {
            v: self._searched(v) for v in self.used.keys() - self._listed.keys()
        }
        words, whole = words_in(query), _spaced(query)
        fitting = list(values)
        for word in words:
            fitting = [value for value in fitting if word in values[value][0]]

        def rank(value: str) -> tuple[int, ...]:
            path, last = values[value]
            starts = sum(f" {word}" in last for word in words)
            return (
                whole not in (path, last),
                not self.used[value],
                -starts,
                -self.used[value],
                len(path),
            )

        matches = [Match(value, "known") for value in nsmallest(MAX_MATCHES, fitting, key=rank)]
        if self.attribute.is_open:
            own = (x for x in _completions(query, product_text) if not self.known(x))
            matches[MAX_MATCHES // 2 : MAX_MATCHES // 2] = [Match(each, "text") for each in own]
        if words and not matches:
            last = self._searched(query)[1] if split_path(query) else whole
            names = {name: value for value, (_, name) in values.items()}
            matches = [Match(names[x], "near") for x in get_close_matches(last, names, MAX_NEAR)]
        return matches[:MAX_MATCHES]


def _spaced(text: str) -> str:
    return f" {' '.join(words_in(text))} "


def _completions(query: str, text: str) -> list[str]:
    """Go on from what was typed with the next few words of the product's text."""
    start = rf"(?<!\w){re.escape(query.strip())}[^\s,;|()]*"
    found = (
        re.search(start + rf"(?: [^\s,;|()]+){{{more}}}", text, re.IGNORECASE)
        for more in range(MAX_COPIED_WORDS)
    )
    return [each[0].rstrip(".") for each in found if each] if query.strip() else []
