"""Putting text into the elements of a feed's item. Places are bytes of the item's source."""

import re
from collections.abc import Iterable, Iterator
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from mm_attr.catalogue.formats.patching import Edit, is_encodable
from mm_attr.catalogue.formats.xml_items import Element, Item, Name
from mm_attr.errors import InputError

CDATA_START, CDATA_END = "<![CDATA[", "]]>"
TAG = rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>"""
TOKEN = re.compile(
    rb"<!\[CDATA\[(?P<cdata>.*?)]]>|<!--.*?-->|<\?.*?\?>|" + TAG + rb"|(?P<text>[^<]++)", re.DOTALL
)
FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_element_name(name: str) -> None:
    parser = expat.ParserCreate()
    found: list[str] = []
    parser.EndElementHandler = found.append
    try:
        parser.Parse(f"<{name}/>".encode(errors="replace"), True)
    except expat.ExpatError:
        found.clear()
    if found != [name]:
        raise InputError(
            f"{name!r} cannot name an XML element. Train with a name such as product_type."
        )


class ItemEditor:
    def __init__(self, item: Item, encoding: str) -> None:
        self.item, self.source, self.encoding = item, item.source, encoding
        self._edits: list[Edit] = []
        self._new_elements: list[str] = []

    def replace(self, element: Element, text: str) -> None:
        """Replace an element's text, and leave its attributes, comments and CDATA marks."""
        tag, *content = TOKEN.finditer(self.source, element.start, element.close)
        runs = [(token, token.lastgroup) for token in content if token.lastgroup]
        if not runs:
            self._insert(element.name, tag, element.close, self._escape(text))
            return
        filled = [(token, kind) for token, kind in runs if token[kind].strip()]
        token, kind = (filled or [run for run in runs if run[1] == "cdata"] or runs)[0]
        self._edits.append((*token.span(kind), self._escape(text, in_cdata=kind == "cdata")))
        self._edits += [(*token.span(kind), "") for token, kind in filled[1:]]

    def add(self, name: Name, text: str) -> None:
        """Add an element, which declares its namespace only where the item has no prefix for it."""
        prefixes = {uri: prefix for prefix, uri in ({"": ""} | self.item.namespaces).items()}
        declaration = ""
        if name.namespace in prefixes:
            name = name._replace(prefix=prefixes[name.namespace])
        else:
            declaration = (
                f" xmlns{':' * bool(name.prefix)}{name.prefix}={quoteattr(name.namespace)}"
            )
        content = self._escape(text)
        alike = [e for e in self.item.elements if e.name.namespace == name.namespace]
        if alike and all(
            self.source.find(CDATA_START.encode(), e.start, e.close) > 0 for e in alike
        ):
            content = CDATA_START + self._escape(text, in_cdata=True) + CDATA_END
        self._new_elements.append(f"<{_tag(name)}{declaration}>{content}</{_tag(name)}>")

    def finish(self) -> Iterator[Edit]:
        """Yield the edits in order, with their places in characters of the file."""
        if self._new_elements:
            indent = self._indent()
            text = indent + indent.join(self._new_elements)
            tag = next(TOKEN.finditer(self.source))
            self._insert(self.item.name, tag, len(self.source.rstrip()), text)
        return self._in_characters(sorted(self._edits))

    def _insert(self, name: Name, tag: re.Match[bytes], place: int, text: str) -> None:
        if tag[0].endswith(b"/>"):
            self._edits.append((tag.end() - 2, tag.end(), f">{text}</{_tag(name)}>"))
        else:
            self._edits.append((place, place, text))

    def _indent(self) -> str:
        """Return the line break and spaces before the last element, without any blank lines."""
        before = self.source[: self.item.elements[-1].start] if self.item.elements else b""
        lines = before[len(before.rstrip()) :].decode().splitlines(keepends=True)
        if not lines or lines[-1].endswith(("\r", "\n")):
            lines.append("")
        return "".join(line.lstrip(" \t") for line in lines[-2:-1]) + lines[-1]

    def _escape(self, text: str, in_cdata: bool = False) -> str:
        if FORBIDDEN.search(text):
            raise InputError(
                f"XML cannot hold the control character in {text[:40]!r}. Correct that label."
            )
        encodable = is_encodable(text, self.encoding)
        if in_cdata and encodable and CDATA_END not in text and "\r" not in text:
            return text
        text = escape(text, {"\r": "&#13;"})
        text = text if encodable else text.encode("ascii", "xmlcharrefreplace").decode()
        return CDATA_END + text + CDATA_START if in_cdata else text

    def _in_characters(self, edits: Iterable[Edit]) -> Iterator[Edit]:
        byte, offset = 0, self.item.offset
        for start, end, text in edits:
            first = offset + len(self.source[byte:start].decode())
            byte, offset = end, first + len(self.source[start:end].decode())
            yield first, offset, text


def _tag(name: Name) -> str:
    return f"{name.prefix}:{name.local}" if name.prefix else name.local
