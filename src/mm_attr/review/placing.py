"""Finding a product again, after its catalogue was edited, sorted or exported afresh."""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from mm_attr.catalogue.files import digest
from mm_attr.catalogue.reader import Catalogue
from mm_attr.schema.product import TEXT_SEPARATOR, Product
from mm_attr.schema.values import fold

MIN_LIKENESS = 0.6  # of a corrected title to the old one
MIN_CHECKED_IDS = 5
MOVED_ROWS = 200  # how far a decision of format 1 is looked for
MAX_TITLE = 300


class Identity(NamedTuple):
    """What a record keeps of a product. Most of it is digests, and any part may be empty.

    Attributes:
        name: Of its title.
        whole: Of its text and its photo's name. Format 1 kept a digest of its own here.
        twin: Which of how many products with that `whole` it is, as `2/3`.
        photo: Of its photo's name, if no other product had it. `rest` is likewise of the text
            after its title.
        place: Of the titles before and after it.
    """

    id: str
    title: str = ""
    name: str = ""
    number: int = 0
    whole: str = ""
    twin: str = ""
    photo: str = ""
    rest: str = ""
    place: str = ""


def title_of(text: str) -> str:
    return text.partition(TEXT_SEPARATOR)[0][:MAX_TITLE]


def title_key(text: str) -> str:
    """Recognise a product whose id has changed, without keeping its text."""
    title = fold(text.partition(TEXT_SEPARATOR)[0])
    return title and digest(title)[:16]


def loose(text: str) -> str:
    """A spreadsheet may have dropped leading zeros, or the apostrophe before a formula."""
    return fold(text).lstrip("'0")


def _photo_name(product: Product) -> str:
    photo = product.photo
    return os.path.basename(photo).partition("?")[0] if isinstance(photo, str) else ""


def _mark(*parts: str) -> str:
    return digest(*parts)[:16] if any(parts) else ""


def _rows_by(keys: Iterable[Hashable]) -> dict[Hashable, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return {key: found for key, found in rows.items() if key}


class Places:
    """A catalogue's products, in order. A product with no id has its number for one."""

    def __init__(self, products: Sequence[Product]) -> None:
        self.products = products
        self.has_ids = any(p.id != str(number) for number, p in enumerate(products, start=1))
        self.names = [title_key(product.text) for product in products]
        self.by_name = _rows_by(self.names)
        self._by_id = _rows_by(p.id for p in products) if self.has_ids else {}
        self._by_loose_id = _rows_by(loose(p.id) or "0" for p in products)

    @classmethod
    def of(cls, source: Catalogue) -> Places:
        return cls([source.product(row, n) for n, row in source.numbered_rows() if n])

    @cached_property
    def identities(self) -> list[Identity]:
        products, names = self.products, ["", *self.names, ""]
        photos = [_mark(_photo_name(product)) for product in products]
        rests = [_mark(product.text.partition(TEXT_SEPARATOR)[2]) for product in products]
        wholes = list(map(_mark, self.names, rests, photos, strict=True))
        counts, seen, found = Counter([*photos, *rests, *wholes]), Counter[str](), []
        for row, (product, whole) in enumerate(zip(products, wholes, strict=True)):
            seen[whole] += 1
            own = product.id, title_of(product.text), names[row + 1], row + 1
            photo, rest = (mark * (counts[mark] == 1) for mark in (photos[row], rests[row]))
            twin, place = f"{seen[whole]}/{counts[whole]}", _mark(names[row], "", names[row + 2])
            found.append(Identity(*own, whole, twin, photo, rest, place))
        return found

    @cached_property
    def _by_mark(self) -> dict[str, dict[Hashable, list[int]]]:
        fields = ("whole", "photo", "rest", "place")
        return {f: _rows_by(getattr(each, f) for each in self.identities) for f in fields}

    def key(self, row: int) -> str:
        """Name a product on a page, in a way that outlasts the catalogue's being read again."""
        each = self.identities[row]
        return digest(self.has_ids and each.id, each.whole, each.twin.partition("/")[0])[:16]

    def find_all(self, wanted: Iterable[Identity], trusts_ids: bool = True) -> dict[Identity, int]:
        """Return the row of each product that is surely here.

        Ids count unless most of them now name other products, as another shop's would.
        """
        distinct = list(dict.fromkeys(wanted))
        named = {(each.id, each.name) for each in distinct if each.name and each.id in self._by_id}
        agreeing = sum(self.names[self._by_id[id_][0]] == name for id_, name in named)
        trusts_ids &= len(named) < MIN_CHECKED_IDS or 2 * agreeing > len(named)
        found = {x: row for x in distinct if (row := self._find(x, trusts_ids)) is not None}
        taken = {self.names[row] for each, row in found.items() if each.name == self.names[row]}
        for each in (each for each in distinct if each not in found and each.whole):
            if (row := self._renamed(each)) is not None and self.names[row] not in taken:
                found[each] = row
        return found

    def _find(self, wanted: Identity, trusts_ids: bool) -> int | None:
        rows = self._by_id.get(wanted.id, [])
        if len(rows) == 1 and (trusts_ids or wanted.name == self.names[rows[0]]):
            return rows[0]
        if wanted.twin:
            return self._unchanged(wanted)
        if wanted.whole:
            return self._of_first_format(wanted)
        # A line of a review file, which knows its product less well
        if not wanted.name:
            rows = self._by_loose_id.get(loose(wanted.id) or "0", [])
            return rows[0] if len(rows) == 1 else None
        rows = self.by_name.get(wanted.name, [])
        if len(rows) > 1:
            rows = [row for row in rows if row == wanted.number - 1]
        return rows[0] if rows else None

    def _unchanged(self, wanted: Identity) -> int | None:
        index, count = map(int, wanted.twin.split("/"))
        rows = self._by_mark["whole"].get(wanted.whole, [])
        if len(rows) == count:
            return rows[index - 1]
        rows = [row for row in rows if self.identities[row].place == wanted.place]
        if len(rows) == 1:
            return rows[0]
        # Its title alone will do, unless another id shows it to be a variant that was left.
        rows = self.by_name.get(wanted.name, [])
        is_same = len(rows) == count == 1 and not self.has_ids
        photo = self.identities[rows[0]].photo if is_same else ""
        return rows[0] if is_same and not (photo and wanted.photo not in ("", photo)) else None

    def _renamed(self, wanted: Identity) -> int | None:
        for field in ("photo", "rest", "place"):
            rows = self._by_mark[field].get(getattr(wanted, field), [])
            if field != "photo":
                titles = ((row, fold(self.identities[row].title)) for row in rows)
                rows = [
                    row
                    for row, title in titles
                    if SequenceMatcher(None, fold(wanted.title), title).ratio() >= MIN_LIKENESS
                ]
            if len(rows) == 1 and not (self.has_ids and wanted.id != str(wanted.number)):
                return rows[0]
        return None

    def _of_first_format(self, wanted: Identity) -> int | None:
        """Its key was a digest of the id and the text, and the count of rows that had those."""
        key, _, repeat = wanted.whole.rpartition("-")
        rows: Iterable[int] = self._by_id.get(wanted.id, [])
        if not self.has_ids and wanted.id.isdecimal():
            near = range(int(wanted.id) - MOVED_ROWS, int(wanted.id) + MOVED_ROWS)
            rows = sorted(near, key=lambda row: abs(row + 1 - int(wanted.id)))
        products = ((row, self.products[row]) for row in rows if 0 <= row < len(self.products))
        same = (
            row
            for row, p in products
            if digest(wanted.id, p.text or os.path.basename(str(p.photo or ""))) == key
        )
        return next(islice(same, int(repeat) - 1, None), None)
