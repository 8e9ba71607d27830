"""A fixed tree of categories: Google's file, Shopify's, or one path a line."""

import os
import re
from pathlib import Path

from mm_attr.catalogue.files import read_lines
from mm_attr.errors import InputError
from mm_attr.schema.values import PATH_SEPARATOR, fold, split_path

LINE = re.compile(
    r"(?:(?P<google>\d+)\s[-\u2013\u2014]\s|(?P<shopify>gid://\S+)\s+:\s)?(?P<path>.*)", re.DOTALL
)


class Taxonomy:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._by_id: dict[str, list[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        for line in map(str.strip, read_lines(Path(path))):
            entry = LINE.fullmatch(line)
            if not line or line.startswith("#") or not entry:
                continue
            levels = split_path(entry["path"])
            for depth in range(1, len(levels) + 1):
                self._by_name.setdefault(_key(levels[:depth]), levels[:depth])
            if id_ := entry["google"] or entry["shopify"]:
                self._by_id[id_] = self._by_id[id_.rpartition("/")[2]] = levels
        if not self._by_name:
            raise InputError(f"The taxonomy {path} has no categories. Write one path a line.")

    def resolve(self, levels: list[str]) -> tuple[list[str], bool]:
        """Return the deepest node along a path or id, in our spelling, and whether that is all."""
        if len(levels) == 1 and levels[0] in self._by_id:
            return self._by_id[levels[0]], True
        for depth in range(len(levels), 0, -1):
            if node := self._by_name.get(_key(levels[:depth])):
                return node, depth == len(levels)
        return [], False


def _key(levels: list[str]) -> str:
    return fold(PATH_SEPARATOR.join(levels))
