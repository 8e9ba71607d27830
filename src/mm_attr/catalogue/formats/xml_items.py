"""Finding the items of an XML feed one at a time, and the place of each of their elements."""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from mm_attr.catalogue.files import open_bytes, read_chunks, reading
from mm_attr.catalogue.formats import base

ITEM_NAMES = ("item", "entry", "product")  # Google's sample of RSS 1.0 has the last
MAX_NAMESPACES = 100
MAX_ITEM_DEPTH = 3  # as in rss/channel/item
DECLARED_ENCODING = re.compile(rb"""<\?xml\s[^>]*?encoding\s*=\s*["']([A-Za-z][\w.-]*)["']""")
DECLARATION_BYTES = 200
NAME_SEPARATOR = "\x01"  # no XML text can hold it


class Name(NamedTuple):
    namespace: str
    local: str
    prefix: str = ""


class Element(NamedTuple):
    """A child of an item. `start` and `close` are where its two tags begin in the item's source."""

    name: Name
    text: str
    start: int
    close: int


class Item(NamedTuple):
    name: Name
    line: int
    offset: int  # in characters of the file
    source: bytes  # in UTF-8, up to its closing tag
    elements: list[Element]
    namespaces: dict[str, str]  # those in force, by prefix


def declared_encoding(path: Path) -> str:
    """Return what the file's byte-order mark or first line says, or else XML's default."""
    with reading(path, "utf-8"), open_bytes(path, "r") as file:
        start = file.read(DECLARATION_BYTES)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = DECLARED_ENCODING.match(start)
    return declared[1].decode() if declared else "utf-8"


@lru_cache(maxsize=1024)
def _name(reported: str) -> Name:
    parts = reported.split(NAME_SEPARATOR)
    return Name(*parts) if len(parts) > 1 else Name("", reported)


class Items:
    """One pass over a feed. Expat is given UTF-8, as it knows few other encodings."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.encoding = path, encoding
        self._parser = parser = expat.ParserCreate("utf-8", NAME_SEPARATOR)
        parser.namespace_prefixes = parser.buffer_text = True
        self._texts: list[str] = []
        self._declared: list[tuple[str, str]] = []
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._texts.append
        parser.StartNamespaceDeclHandler = self._declare
        parser.EndNamespaceDeclHandler = lambda _: self._declared.pop()
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._refuse_declaration
        parser.SkippedEntityHandler = self._refuse_declaration
        self._depth = self._item_depth = 0  # the latter is 0 between items
        self._item_start = self._item_line = self._element_start = 0
        self._elements: list[Element] = []
        self._finished: list[Item] = []
        # What has been read since the last item, and where that starts in bytes and characters.
        self._window, self._window_start, self._window_offset = bytearray(), 0, 0

    def __iter__(self) -> Iterator[Item]:
        for chunk in read_chunks(self.path, self.encoding):
            yield from self._parse(chunk.encode(errors="replace"))
        if self._window or self._window_start:
            yield from self._parse(b"")

    def _parse(self, data: bytes) -> list[Item]:
        self._window += data
        try:
            self._parser.Parse(data, not data)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            self._refuse(f"this is not valid XML ({cause}). Correct it, or export the feed again.")
        if len(self._window) > base.MAX_RECORD_CHARACTERS:
            self._refuse(f"no item has ended in {base.MAX_RECORD_CHARACTERS:,} bytes. Shorten it.")
        finished, self._finished = self._finished, []
        return finished

    def _start(self, name: str, attributes: object) -> None:
        self._depth = depth = self._depth + 1
        if not self._item_depth:
            if 1 < depth <= MAX_ITEM_DEPTH and _name(name).local in ITEM_NAMES:
                self._item_depth, self._elements = depth, []
                self._item_start = self._parser.CurrentByteIndex
                self._item_line = self._parser.CurrentLineNumber
        elif depth == self._item_depth + 1:
            self._element_start = self._parser.CurrentByteIndex - self._item_start
            self._texts.clear()
        else:
            self._texts.append(" ")  # the parts of <g:shipping> are separate words
        if depth > base.MAX_NESTING:
            self._refuse(f"elements are nested over {base.MAX_NESTING} levels deep. Flatten them.")

    def _end(self, name: str) -> None:
        if self._item_depth and self._depth == self._item_depth + 1:
            close = self._parser.CurrentByteIndex - self._item_start
            text = "".join(self._texts).strip()
            self._elements.append(Element(_name(name), text, self._element_start, close))
        elif self._depth == self._item_depth:
            self._take(self._item_start)
            offset, source = self._window_offset, self._take(self._parser.CurrentByteIndex)
            namespaces = dict(self._declared)
            item = Item(_name(name), self._item_line, offset, source, self._elements, namespaces)
            self._finished.append(item)
            self._item_depth = 0
        self._depth -= 1

    def _declare(self, prefix: str | None, uri: str | None) -> None:
        self._declared.append((prefix or "", uri or ""))
        if len(self._declared) > MAX_NAMESPACES:
            self._refuse(f"over {MAX_NAMESPACES} namespaces are declared. Remove the unused ones.")

    def _take(self, end: int) -> bytes:
        taken = bytes(self._window[: end - self._window_start])
        del self._window[: len(taken)]
        self._window_start = end
        self._window_offset += len(taken.decode())
        return taken

    def _refuse_declaration(self, *details: object) -> NoReturn:
        self._refuse(
            "the feed relies on entities or defaults of its own, which are never expanded. "
            "Write out their text, and remove the DOCTYPE."
        )

    def _refuse(self, cause_and_cure: str) -> NoReturn:
        raise base.line_error(self.path, self._parser.CurrentLineNumber, cause_and_cure)
