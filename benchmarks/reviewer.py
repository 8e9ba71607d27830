"""A reviewer who knows the truth, and who uses the page's own routes.

It does only what the page lets a person do, and counts each click and key. Scrolling is free.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any

from mm_attr.schema.values import fold, split_path

MATCHES_IN_VIEW = 8


class Page(HTMLParser):
    """Keeps the cells of a screen with the values offered under each, or an editor's matches."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.cells: list[dict[str, Any]] = []
        self.matches: list[str] = []
        self.is_learning = False
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        data = {name.removeprefix("data-"): value for name, value in attrs}
        if "cell" in data:
            self.cells.append(data | {"offers": []})
        elif "offer" in data:
            self.cells[-1]["offers"].append(data["offer"])
        elif data.get("kind") in ("known", "text"):
            self.matches.append(data["value"])
        self.is_learning |= data.get("learning") == "true"


@dataclass
class Reviewer:
    """`truth` gives the right value for a product's key and an attribute."""

    client: Any
    truth: Callable[[str, str], str]
    name: str = "reviewer"
    actions: int = 0
    waits: list[float] = field(default_factory=list)

    def post(self, route: str, **body: Any) -> Page:
        response = self.client.post(f"/page/review/{route}", json=body)
        response.raise_for_status()
        return Page(response.text)

    def wait_for_learning(self) -> None:
        """As if looking at a screen took as long as learning from the one before it."""
        start = time.perf_counter()
        while self.post("progress").is_learning:
            time.sleep(0.1)
        self.waits.append(time.perf_counter() - start)

    def _keys_to_find(self, cell: dict[str, Any], value: str) -> int:
        """Type its name until the list shows it, or else all of it as a new value."""
        name = split_path(value)[-1]
        for count in range(len(name) + 1):
            about = {"key": cell["key"], "attribute": cell["attribute"], "query": name[:count]}
            if fold(value) in map(fold, self.post("values", **about).matches[:MATCHES_IN_VIEW]):
                return count
        return len(value)

    def answers(self, cells: list[dict[str, Any]]) -> list[dict[str, Any]]:
        said, typed = [], defaultdict(list)
        for cell in cells:
            right = self.truth(cell["key"], cell["attribute"])
            if fold(right) in map(fold, cell["offers"]):
                self.actions += 1
            elif fold(right) != fold(cell["value"]):
                typed[cell["attribute"], right].append(cell)
            about = {name: cell[name] for name in ("key", "attribute", "seen")}
            said.append(about | {"kind": "decided", "value": right, "is_new": True})
        for (_, right), wrong in typed.items():
            # Pick each, open the list by typing or by a click, and choose. One cell has a button.
            keys = self._keys_to_find(wrong[0], right)
            self.actions += len(wrong) + max(keys, len(wrong) > 1) + 1
        self.actions += 1
        return said

    def work(self, after_each: Callable[[], object] = lambda: None) -> None:
        page = self.post("show", reviewer=self.name)
        while page.cells:
            page = self.post("decide", reviewer=self.name, said=self.answers(page.cells))
            self.wait_for_learning()
            after_each()
            if not page.cells:  # a cell that was sure may have come back
                page = self.post("show", reviewer=self.name)
        self.post("finish", reviewer=self.name)
        self.actions += 1
