"""What a cell means: text, a list of values or photos, a path in any notation.

Each function takes time in step with the length of the cell.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mm_attr.catalogue.files import without_surrogates
from mm_attr.catalogue.markup import without_markup
from mm_attr.schema.values import ARROW_IN_NAME, PATH_SEPARATOR, split_path

GAP = re.compile(r"[\s,;|]+")
URL_START = re.compile("https?://", re.IGNORECASE)
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".avif", ".heic", ".heif")
BREADCRUMB_NAMES = ("name", "title", "label", "text")


def plain_text(cell: str) -> str:
    """Return a cell's text on one line, without any HTML."""
    return " ".join(without_markup(cell).split())


def _json_list(cell: str, kind: type) -> list[Any] | None:
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            items = json.loads(cell)
            if "\\ud" in cell.lower():  # an escape can spell half an emoji
                items = json.loads(without_surrogates(compact_json(items)))
            if all(isinstance(item, kind) for item in items):
                return items
    return None


def json_strings(cell: str) -> list[str] | None:
    """Return the items of a cell that is a JSON list of strings."""
    return _json_list(cell, str)


def breadcrumbs(cell: str) -> tuple[str, list[dict[str, Any]]] | None:
    """If a cell is a JSON list of named objects, return the key of their names, and them."""
    if crumbs := _json_list(cell, dict):
        for key in BREADCRUMB_NAMES:
            if all(isinstance(crumb.get(key), str) for crumb in crumbs):
                return key, [crumb for crumb in crumbs if crumb[key].strip()]
    return None


def split_photos(cell: str) -> Iterator[str]:
    photos = json_strings(cell)
    return filter(None, _between_gaps(cell) if photos is None else photos)


def _between_gaps(cell: str) -> Iterator[str]:
    """A comma can be part of one URL, so it ends a photo only before another or after a suffix."""
    start = 0
    for gap in GAP.finditer(cell):
        left, right = gap.span()
        after_suffix = cell[max(0, left - 5) : left].lower().endswith(PHOTO_SUFFIXES)
        if URL_START.match(cell, right) or (after_suffix and re.search("[,;|\n]", gap[0])):
            yield cell[start:left]
            start = right
    yield cell[start:]


def first_photo(cell: str) -> str:
    return next(split_photos(cell), "")


def split_list(cell: str, separator: str | None) -> list[str]:
    """Split a cell into its values. A backslash makes a separator part of a value."""
    if not separator:
        return [cell]
    parts = re.split(rf"(?<!\\){re.escape(separator)}", cell)
    return [part.replace("\\" + separator, separator).strip() for part in parts]


def escape(value: str, separator: str) -> str:
    return value.replace(separator, "\\" + separator)


@dataclass(frozen=True)
class PathStyle:
    """How a column writes its paths, held as a two-level example such as `A/B` or `["A >> B"]`."""

    example: str = f"A{PATH_SEPARATOR}B"

    @classmethod
    def detect(cls, cells: Iterable[str], remembered: str | None = None) -> PathStyle:
        """A slash separates levels only in a column without arrows, as names can contain one."""
        slashed = None
        for cell in cells:
            if found := breadcrumbs(cell):
                return cls(json.dumps([{found[0]: "A"}, {found[0]: "B"}]))
            items = json_strings(cell) or []
            if arrow := re.search(r" ?>+ ?", cell):
                return cls(json.dumps([f"A{arrow[0]}B"]) if items else f"A{arrow[0]}B")
            if len(items) > 1:
                return cls(json.dumps(["A", "B"]))
            if not slashed and "//" not in cell and (slash := re.search(r" ?(?<!\\)/ ?", cell)):
                slashed = f"A{slash[0]}B"
        return cls(remembered or slashed or cls.example)

    @property
    def uses_slashes(self) -> bool:
        return "/" in self.example

    def read(self, cell: str) -> list[list[str]]:
        """Return the levels of each path in a cell."""
        items = json_strings(cell)
        if found := breadcrumbs(cell):
            paths = [[crumb[found[0]] for crumb in found[1]]]
        elif items is not None and not any(">" in item for item in items):
            paths = [items]
        elif self.uses_slashes and items is None:
            paths = [split_list(cell, "/")]
        else:
            paths = [split_path(path) for path in items or [cell]]
        cleaned = (
            [level.strip().replace(">", ARROW_IN_NAME) for level in levels if level.strip()]
            for levels in paths
        )
        return [levels for levels in cleaned if levels]

    def write(self, levels: list[str]) -> str:
        if found := breadcrumbs(self.example):
            return compact_json([{found[0]: level.replace(ARROW_IN_NAME, ">")} for level in levels])
        items = json_strings(self.example)
        if items and len(items) > 1:
            return json.dumps(levels, ensure_ascii=False)
        if self.uses_slashes:
            levels = [escape(level, "/").replace(ARROW_IN_NAME, ">") for level in levels]
        path = (items[0] if items else self.example)[1:-1].join(levels)
        return json.dumps([path], ensure_ascii=False) if items else path


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
