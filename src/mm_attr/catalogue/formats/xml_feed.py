"""RSS and Atom feeds. A row is an item, and a column is an element's name without its prefix."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from mm_attr.catalogue.formats import base
from mm_attr.catalogue.formats.patching import Edit, write_patched
from mm_attr.catalogue.formats.xml_edits import ItemEditor, check_element_name
from mm_attr.catalogue.formats.xml_items import Element, Item, Items, Name, declared_encoding
from mm_attr.errors import InputError

# RSS, Atom and their usual modules: nothing in these says where a product's attributes belong.
FEED_NAMESPACES = ("http://www.w3.org/", "http://purl.org/", "http://search.yahoo.com/mrss")
RSS_ELEMENTS = {
    *("title", "link", "description", "author", "category"),
    *("comments", "enclosure", "guid", "pubDate", "source"),
}


class FeedTable(base.Table):
    suffixes = (".xml", ".rss", ".atom")
    is_text = True

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        self.path = path
        self.encoding = declared_encoding(path) if encoding == "utf-8" else encoding
        names: dict[Name, None] = {}  # a set that keeps the file's order
        self.repeated: set[str] = set()
        first = None
        for item in Items(path, self.encoding):
            first = first or item
            counts = Counter([element.name[:2] for element in item.elements])
            self.repeated.update(local for (_, local), count in counts.items() if count > 1)
            names.update(dict.fromkeys([element.name for element in item.elements]))
            base.check_column_count(len(names), path)
        if not first or not names:
            raise InputError(
                f"{path} is empty, or is not a feed. It needs an <item> or an <entry> for each "
                "product, with an element for each column."
            )
        self.home = _attribute_home(names, first)
        self.names: dict[str, Name] = {}
        for name in names:
            if name.local not in self.names or name.namespace == self.home.namespace:
                self.names[name.local] = name
        self.header = list(self.names)

    def find(self, name: str) -> int | None:
        return super().find(_local(name))

    def rows(self) -> Iterator[list[str]]:
        for item in Items(self.path, self.encoding):
            texts = {element.name.local: element.text for element in item.elements}
            if len(texts) < len(item.elements):
                texts = {name: _cell(each) for name, each in self._by_column(item).items()}
            row = [texts.get(name, "") for name in self.header]
            base.check_cell_lengths(row, self.path, item.line)
            yield row

    def _by_column(self, item: Item) -> dict[str, list[Element]]:
        """Of `title` and `g:title`, the one with text counts. If both have it, the latter does."""
        found = defaultdict(list)
        for element in item.elements:
            found[element.name.local].append(element)
        for local, elements in found.items():
            if len(elements) > 1:
                filled = [element for element in elements if element.text] or elements
                spaces = [element.name.namespace for element in filled]
                space = self.home.namespace if self.home.namespace in spaces else spaces[0]
                found[local] = [element for element in filled if element.name.namespace == space]
        return found

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        new = [self.home._replace(local=_local(name)) for name in added]
        for name in new:
            check_element_name(name.local)
        names = [*self.names.values(), *new]
        edits = (
            edit
            for item, cells in base.with_changes(Items(self.path, self.encoding), changes)
            if cells
            for edit in self._edits(item, {names[i]: cells[i] for i in sorted(cells)})
        )
        write_patched(self.path, out, self.encoding, edits)

    def _edits(self, item: Item, cells: Mapping[Name, str]) -> Iterator[Edit]:
        editor, present = ItemEditor(item, self.encoding), self._by_column(item)
        for name, cell in cells.items():
            texts = base.typed_like(cell, [list]) if name.local in self.repeated else [cell]
            texts = texts if all(isinstance(text, str) for text in texts) else [cell]
            for element, text in zip_longest(present.get(name.local, ()), texts):
                if element is None:
                    editor.add(present[name.local][0].name if name.local in present else name, text)
                elif text or element.text:
                    editor.replace(element, text or "")
        return editor.finish()


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def _cell(elements: Sequence[Element]) -> str:
    texts = [element.text for element in elements if element.text]
    return texts[0] if len(texts) == 1 else base.cell_text(texts)


def _attribute_home(names: Collection[Name], item: Item) -> Name:
    """Return the namespace and prefix for a new element, as a name with no local part."""
    used = [name for name in names if name.namespace or name.local not in RSS_ELEMENTS]
    declared = [Name(uri, "", prefix) for prefix, uri in item.namespaces.items()]
    for candidates in (used, declared):
        own = [name for name in candidates if not name.namespace.startswith(FEED_NAMESPACES)]
        if own:
            return Counter(name._replace(local="") for name in own).most_common(1)[0][0]
    return item.name._replace(local="")
