"""What a cell means: text inside HTML, the first of several photos, a path in any notation."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser

from mm_attr.schema.values import PATH_SEPARATOR

MARKUP = re.compile(r"</?[a-zA-Z!][^<>]*>|&#?\w+;")
# A comma or a bar can be part of one URL, so it ends a photo only before another or after a suffix.
NEXT_PHOTO = re.compile(
    r"\s*[,;|\s]\s*(?=https?://)|(?:(?<=\.(?:jpg|png|gif))|(?<=\.(?:jpeg|webp|avif)))\s*[,;|\n]",
    re.IGNORECASE,
)
INLINE_TAGS = {"a", "b", "em", "i", "span", "strong", "sub", "sup", "u"}


class _TextCollector(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self.hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self.hidden = False
        self.parts.append("" if tag in INLINE_TAGS else " ")

    def handle_data(self, data: str) -> None:
        self.parts.append("" if self.hidden else data)


def plain_text(cell: str) -> str:
    """Return a cell's text on one line, without any HTML."""
    if MARKUP.search(cell):
        with suppress(AssertionError):  # how HTMLParser rejects a malformed "<![" section
            collector = _TextCollector()
            collector.feed(cell + " ")
            collector.close()
            cell = "".join(collector.parts)
    return " ".join(cell.split())


def json_strings(cell: str) -> list[str] | None:
    """Return the items of a cell that is a JSON list of strings."""
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            items = json.loads(cell)
            if all(isinstance(item, str) for item in items):
                return items
    return None


def first_photo(cell: str) -> str:
    photos = json_strings(cell)
    return NEXT_PHOTO.split(cell, maxsplit=1)[0] if photos is None else "".join(photos[:1])


def split_list(cell: str, separator: str | None) -> list[str]:
    """Split a cell into its values. WooCommerce escapes a literal separator with a backslash."""
    if not separator:
        return [cell]
    parts = re.split(rf"(?<!\\){re.escape(separator)}", cell)
    return [part.replace("\\" + separator, separator).strip() for part in parts]


@dataclass(frozen=True)
class PathStyle:
    """How a column writes its paths, held as a two-level example such as `A/B` or `["A >> B"]`."""

    example: str = f"A{PATH_SEPARATOR}B"

    @classmethod
    def detect(cls, cells: Iterable[str], remembered: str | None = None) -> "PathStyle":
        """A slash separates levels only in a column without arrows, as names can contain one."""
        slashed = None
        for cell in cells:
            items = json_strings(cell) or []
            if arrow := re.search(r" ?>+ ?", cell):
                return cls(json.dumps([f"A{arrow[0]}B"]) if items else f"A{arrow[0]}B")
            if len(items) > 1:
                return cls(json.dumps(["A", "B"]))
            if not slashed and "//" not in cell and (slash := re.search(" ?/ ?", cell)):
                slashed = f"A{slash[0]}B"
        return cls(remembered or slashed or cls.example)

    def read(self, cell: str) -> list[list[str]]:
        """Return the levels of each path in a cell."""
        items = json_strings(cell)
        if items is not None and not any(">" in item for item in items):
            paths = [items]
        else:
            pattern = "/|>+" if "/" in self.example else ">+"
            paths = [re.split(pattern, path) for path in items or [cell]]
        stripped = ([level.strip() for level in levels if level.strip()] for levels in paths)
        return [levels for levels in stripped if levels]

    def write(self, levels: list[str]) -> str:
        items = json_strings(self.example)
        if items and len(items) > 1:
            return json.dumps(levels, ensure_ascii=False)
        path = (items[0] if items else self.example)[1:-1].join(levels)
        return json.dumps([path], ensure_ascii=False) if items else path
