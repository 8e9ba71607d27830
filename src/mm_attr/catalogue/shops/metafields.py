"""How Shopify names its metafields' columns, and the entries that standard ones refer to."""

import re
import unicodedata

from mm_attr.catalogue.columns import column_key

METAFIELD = re.compile(
    r"(?:(?P<label>.*)\()?product\.metafields\.(?P<id>[\w-]+\.(?P<key>[\w-]+))\)?"
)
HANDLE = re.compile(r"\w+(-+\w+)*")
LATIN_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
PLAIN_LETTERS = str.maketrans({"đ": "d", "ł": "l", "ø": "o", "æ": "ae", "'": "", "\u2019": ""})


def metafield(column: str) -> re.Match[str] | None:
    return METAFIELD.fullmatch(column_key(column))


def standard_key(column: str) -> str | None:
    """Return `fabric` for the column of that category metafield, whose values are handles."""
    found = metafield(column)
    return found["key"] if found and found["id"].startswith("shopify.") else None


def standard_column(key: str, label: str) -> str:
    return f"{label} (product.metafields.shopify.{key})"


def short_name(column: str) -> str:
    """Return `Fabric` for `Fabric (product.metafields.shopify.fabric)`, and other names whole."""
    return column.rpartition("(")[0].strip() or column if metafield(column) else column


def column_names(column: str) -> set[str]:
    """Return what a column can be called: for a metafield, `Fit`, `custom.fit` and `fit`."""
    found = metafield(column)
    return {name.strip() for name in found.groups() if name} if found else {column_key(column)}


def handle_of(name: str) -> str:
    """Return the handle that a store gives an entry of this name: `Algodón` is `algodon`."""
    letters = unicodedata.normalize("NFD", name.casefold().translate(PLAIN_LETTERS))
    plain = unicodedata.normalize("NFC", LATIN_ACCENTS.sub("", letters))
    return "-".join(re.findall(r"\w+", plain))


def as_handle(value: str) -> str:
    """Leave a handle as it is, since a store may have any, and make one of a name."""
    return value if HANDLE.fullmatch(value) and value == value.lower() else handle_of(value)
