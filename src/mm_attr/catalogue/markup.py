"""The text inside HTML. The standard parser is not used, as unclosed tags make it quadratic."""

import html
import re
from collections.abc import Iterator

MARKUP = re.compile(r"</?[a-zA-Z!][^<>]*>|&#?\w+;")
# Once a token has begun it cannot fail, even if it runs to the end, so nothing is scanned twice.
TOKEN = re.compile(
    r"""<(?: !--.*?(?:--\s*(?=>)|\Z)
           | (?P<opens>[a-zA-Z][^\s/>]*) (?:[^>=]+|=\s*"[^"]*"|=\s*'[^']*'|=)*
           | /\s*(?P<closes>[a-zA-Z][^\s/>]*) [^>]*
           | [!?/][^>]*
        )(?P<end>>?)""",
    re.DOTALL | re.VERBOSE,
)
END_OF_CODE = {tag: re.compile(rf"</\s*{tag}\s*>", re.IGNORECASE) for tag in ("script", "style")}
INLINE_TAGS = {"a", "b", "em", "i", "span", "strong", "sub", "sup", "u"}
OVERLONG_REFERENCE = re.compile(r"&#\d{100,};?")  # `int` refuses thousands of digits


def without_markup(cell: str) -> str:
    if not MARKUP.search(cell):
        return cell
    return "".join(map(html.unescape, _texts(OVERLONG_REFERENCE.sub("\ufffd", cell))))


def _texts(cell: str) -> Iterator[str]:
    position = 0
    while (token := TOKEN.search(cell, position)) and token["end"]:
        yield cell[position : token.start()]
        position, tag = token.end(), (token["opens"] or token["closes"] or "").lower()
        if tag and tag not in INLINE_TAGS:
            yield " "
        if token["opens"] and tag in END_OF_CODE and not token[0].endswith("/>"):
            end = END_OF_CODE[tag].search(cell, position)
            position = end.end() if end else len(cell)
    yield cell[position:]
