"""Finding the objects of a JSON file one at a time, and the members of an object."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mm_attr.catalogue.files import read_chunks
from mm_attr.catalogue.formats import base
from mm_attr.errors import InputError

SPACE = " \t\r\n"
LONGEST_LITERAL = len(r"\ud83d\ude00")
TOO_DEEP = f"a product is nested over {base.MAX_NESTING} levels deep. Flatten it."
decode_at = json.JSONDecoder().raw_decode
next_token = re.compile(f"[^{SPACE}]").search
between_tokens = re.compile(f"[{SPACE}]*+[:,]?[{SPACE}]*+").match


class Record(NamedTuple):
    line: int
    offset: int
    source: str
    values: dict[str, Any]


class Member(NamedTuple):
    """Where one `"key": value` stands in its object's source."""

    key: str
    start: int
    key_end: int
    value_start: int
    end: int


class Records:
    """One pass over an array of objects, or over objects that follow one another."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path = path
        self._chunks = read_chunks(path, encoding)
        self._text, self._at = "", 0  # the part of the file in memory, and our place in it
        self._text_offset, self._line = 0, 1

    def __iter__(self) -> Iterator[Record]:
        if not self._skip("["):
            while self._peek():
                yield self._record()
            return
        if not self._skip("]"):
            yield self._record()
            while self._skip(","):
                yield self._record()
            if not self._skip("]"):
                raise self._error("a comma or the list's closing ] is missing. Add it.")
        if self._peek():
            raise self._error("text follows the list of products. Remove it.")

    def _peek(self) -> str:
        """Move to the next character that is not a space and return it, or nothing at the end."""
        while not (token := next_token(self._text, self._at)):
            self._move_to(len(self._text))
            if not self._read_more():
                return ""
        self._move_to(token.start())
        return token[0]

    def _skip(self, punctuation: str) -> bool:
        found = self._peek() == punctuation
        self._at += found
        return found

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        """At least double what is unread, so that a long record is not parsed many times over."""
        parts, gained = [self._text[self._at :]], 0
        for chunk in self._chunks:
            parts.append(chunk)
            if (gained := gained + len(chunk)) > len(parts[0]):
                break
        self._text_offset += self._at
        self._text, self._at = "".join(parts), 0
        return gained > 0

    def _record(self) -> Record:
        if self._peek() != "{":
            raise self._error("this is not a JSON object. Write each product as one, in { }.")
        values, end = self._decode()
        source = self._text[self._at : end]
        self._check_length(len(source))
        if source.count("{") + source.count("[") > base.MAX_NESTING and _is_too_deep(values):
            raise self._error(TOO_DEEP)
        record = Record(self._line, self._text_offset + self._at, source, values)
        self._move_to(end)
        return record

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return decode_at(self._text, self._at)
            except json.JSONDecodeError as error:
                unread, place = len(self._text) - self._at, error.pos - self._at
                if error.msg.startswith("Unterminated") or unread - place <= LONGEST_LITERAL:
                    self._check_length(unread)
                    if self._read_more():
                        continue
                self._move_to(self._at + len(self._text[self._at : self._at + place].rstrip()))
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise self._error(f"this is not a JSON object ({cause}). Correct it.") from error
            except RecursionError as error:
                raise self._error(TOO_DEEP) from error
            except ValueError as error:
                raise self._error("a number has thousands of digits. Put it in quotes.") from error

    def _check_length(self, length: int) -> None:
        if length > base.MAX_RECORD_CHARACTERS:
            limit = f"{base.MAX_RECORD_CHARACTERS:,}"
            raise self._error(f"one object has over {limit} characters. Give each product its own.")

    def _error(self, cause_and_cure: str) -> InputError:
        return base.line_error(self.path, self._line, cause_and_cure)


def _is_too_deep(values: dict[str, Any]) -> bool:
    level: list[Any] = [values]
    for _ in range(base.MAX_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for each in inside for value in each if isinstance(value, dict | list)]
    return bool(level)


def members(source: str) -> Iterator[Member]:
    """Walk the source of an object that is known to be valid."""

    def after(position: int) -> int:
        gap = between_tokens(source, position)
        return gap.end() if gap else position

    start = after(1)
    while source[start] != "}":
        key, key_end = decode_at(source, start)
        value_start = after(key_end)
        end = decode_at(source, value_start)[1]
        yield Member(key, start, key_end, value_start, end)
        start = after(end)
