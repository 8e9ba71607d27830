"""A fixed tree of categories: Google's file, Shopify's, or one path a line."""

import re
from collections.abc import Iterable
from functools import lru_cache

from mm_attr.errors import InputError
from mm_attr.schema.values import (
    MAX_PATH_DEPTH,
    PATH_SEPARATOR,
    check_depth,
    fold,
    split_path,
    without_zero_fraction,
)

LINE = re.compile(
    r"(?:(?P<google>\d+)\s[-\u2013\u2014]\s|(?P<shopify>gid://\S+)\s+:\s)?(?P<path>.*)", re.DOTALL
)


class Taxonomy:
    def __init__(self, entries: Iterable[tuple[str, str | None]]) -> None:
        """Each entry is a path and its id. A path's ancestors are nodes too."""
        self._ids: dict[str, str] = {}
        self._by_id: dict[str, list[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        self._by_slashes: dict[str, list[str]] = {}
        for path, id_ in entries:
            levels = split_path(path)
            check_depth(levels, "Shorten it in the taxonomy.")
            for depth in range(len(levels), 0, -1):
                if (key := _key(node := levels[:depth])) in self._by_name:
                    break
                self._by_name[key] = node
                if any("/" in level for level in node):
                    self._by_slashes[_slashed_key(node)] = node
            if id_ and levels:
                self._ids[_key(levels)] = id_
                self._by_id[id_] = self._by_id[short_id(id_)] = levels

    def nodes(self) -> list[list[str]]:
        return list(self._by_name.values())

    def id_of(self, levels: list[str]) -> str | None:
        return self._ids.get(_key(levels))

    def by_id(self, id_: str | None) -> list[str] | None:
        return self._by_id.get(without_zero_fraction(id_ or ""))

    def by_name(self, levels: list[str]) -> list[str] | None:
        """A name with a slash in it is found even if the slash was taken to separate levels."""
        return self._by_name.get(_key(levels)) or self._by_slashes.get(_slashed_key(levels))

    def resolve(self, levels: list[str]) -> tuple[list[str], bool]:
        """Return the deepest node along a path, in our spelling, and whether that is all of it."""
        if len(levels) > 1 and self.by_id(levels[0]) and not self.by_name(levels[:1]):
            levels = levels[1:]  # some feeds put an id before the path
        for depth in range(min(len(levels), MAX_PATH_DEPTH), 0, -1):
            if node := self.by_name(levels[:depth]):
                return node, depth == len(levels)
        return [], False


def taxonomy_in(text: str, source: object) -> Taxonomy:
    taxonomy = _parsed(text)
    if not taxonomy.nodes():
        raise InputError(f"The taxonomy {source} has no categories. Write one path a line.")
    return taxonomy


@lru_cache(maxsize=4)
def _parsed(text: str) -> Taxonomy:
    lines = map(str.strip, re.split("[\r\n]", text))
    entries = (LINE.fullmatch(line) for line in lines if not line.startswith("#"))
    return Taxonomy((e["path"], e["google"] or e["shopify"]) for e in entries if e)


def short_id(id_: str) -> str:
    """Return `aa-1` for `gid://shopify/TaxonomyCategory/aa-1`."""
    return id_.rpartition("/")[2]


def _key(levels: list[str]) -> str:
    return fold(PATH_SEPARATOR.join(levels))


def _slashed_key(levels: list[str]) -> str:
    return fold("/".join(levels)).replace(" /", "/").replace("/ ", "/")
