"""A part's XML: finding where its elements lie, and changing those bytes alone."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat

from mm_attr.catalogue.formats.base import MAX_NESTING

MAX_TAG_BYTES = 4_000_000  # expat scans an unfinished tag again for every chunk
START_TAG = re.compile(rb"""<([^\s/>]++)[^"'>]*+(?:(?:"[^"]*+"|'[^']*+')[^"'>]*+)*+>""")
ATTRIBUTE = re.compile(rb"""\s++([^\s=>]++)\s*+=\s*+(?:"[^"]*+"|'[^']*+')""")


class _LocalNames(dict[str, str]):
    def __missing__(self, name: str) -> str:
        self[name] = name.rpartition(":")[2]
        return self[name]


class Parser:
    """Tracks the open elements, by their names without a prefix. Faults are `ValueError`s."""

    def __init__(self) -> None:
        self.open = [""]
        self._local = _LocalNames()
        self.expat = expat.ParserCreate("utf-8")
        self.expat.buffer_text = True
        self.expat.StartDoctypeDeclHandler = _refuse_doctype
        self.expat.StartElementHandler = self._start
        self.expat.EndElementHandler = self._end

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self.open.append(local := self._local[name])
        if len(self.open) > MAX_NESTING + 1:
            raise ValueError(f"its XML is nested over {MAX_NESTING} deep")
        self.start(local, attributes)

    def _end(self, name: str) -> None:
        self.end(self.open.pop())

    def start(self, name: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def end(self, name: str) -> None:
        raise NotImplementedError

    def parse(self, chunks: Iterable[bytes], enough: Callable[[], bool] = bool) -> None:
        size = 0
        try:
            for chunk in chunks:
                if b"\0" in chunk:  # expat would take UTF-16, into which no patch would fit
                    raise ValueError("its XML is not UTF-8")
                self.expat.Parse(chunk)
                if (size := size + len(chunk)) - self.expat.CurrentByteIndex > MAX_TAG_BYTES:
                    raise ValueError(f"an XML tag has over {MAX_TAG_BYTES:,} bytes")
                if enough():
                    return
            self.expat.Parse(b"", True)
        except expat.ExpatError as error:
            raise ValueError(f"its XML is damaged ({error})") from error
        finally:
            del self.expat  # its handlers would keep all that was read until a full collection


def _refuse_doctype(*_: object) -> None:
    raise ValueError("its XML has a DOCTYPE, whose entities are never expanded")


@dataclass(slots=True)
class Element:
    """Its bytes run from `start` to `stop`, which leaves out an end tag."""

    name: str
    attributes: dict[str, str]
    start: int
    stop: int = 0
    text: list[str] = field(default_factory=list)


class _Finder(Parser):
    def __init__(self, paths: Iterable[str]) -> None:
        super().__init__()
        self.wanted = {tuple(path.split("/")) for path in paths}
        self.found: list[Element] = []
        self.within: list[Element | None] = []
        self.expat.CharacterDataHandler = self._text

    def start(self, name: str, attributes: dict[str, str]) -> None:
        element = None
        if (self.open[-2], name) in self.wanted:
            self.found.append(element := Element(name, attributes, self.expat.CurrentByteIndex))
        self.within.append(element)

    def _text(self, text: str) -> None:
        if element := self.within[-1]:
            element.text.append(text)

    def end(self, name: str) -> None:
        if element := self.within.pop():
            element.stop = self.expat.CurrentByteIndex


def find_elements(chunks: Iterable[bytes], *paths: str) -> list[Element]:
    """Return the elements that match one of the paths `parent/child`, in their order."""
    finder = _Finder(paths)
    finder.parse(chunks)
    return finder.found


class Edit(NamedTuple):
    start: int
    stop: int
    change: Callable[[bytes], bytes]


def replacement(new: bytes) -> Callable[[bytes], bytes]:
    return lambda old: new


def edited(chunks: Iterable[bytes], edits: Iterable[Edit]) -> Iterator[bytes]:
    """Copy a stream, but for the spans of the edits, which do not overlap."""
    remaining, held, position = iter(chunks), bytearray(), 0

    def take(stop: int) -> Iterator[bytes]:
        nonlocal position
        while position < stop:
            if not held:
                held.extend(next(remaining))
            piece = bytes(held[: stop - position])
            del held[: len(piece)]
            position += len(piece)
            yield piece

    for edit in sorted(edits, key=lambda edit: (edit.start, edit.stop)):
        yield from take(edit.start)
        yield edit.change(b"".join(take(edit.stop)))
    yield bytes(held)
    yield from remaining


def _start_tag(xml: bytes, start: int = 0) -> re.Match[bytes]:
    if not (found := START_TAG.match(xml, start)):
        raise ValueError("its XML has an element in the wrong place")
    return found


def element_end(xml: bytes, element: Element) -> int:
    is_empty = _start_tag(xml, element.start)[0].endswith(b"/>")
    return element.stop if is_empty else xml.index(b">", element.stop) + 1


def prefix(xml: bytes) -> str:
    """Return the first tag's namespace prefix, with its colon, for new elements beside it."""
    name = _start_tag(xml)[1].decode()
    return name[: name.rfind(":") + 1]


def with_attribute(xml: bytes, name: str, value: object) -> bytes:
    """Set an attribute of the first tag. The value must need no escaping."""
    new, position = f' {name}="{value}"'.encode(), _start_tag(xml).end(1)
    while found := ATTRIBUTE.match(xml, position):
        if found[1] == name.encode():
            return xml[:position] + new + xml[found.end() :]
        position = found.end()
    return xml[:position] + new + xml[position:]


def set_attribute(element: Element, name: str, value: object) -> Edit:
    return Edit(element.start, element.stop, lambda xml: with_attribute(xml, name, value))
