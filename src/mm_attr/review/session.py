"""Settling the cells that a fill left for review, and merging the decisions into the catalogue."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.run import ModelSource, PredictionRun
from mm_attr.catalogue.files import digest, looks_like_formula
from mm_attr.catalogue.formats import FORMATS, check_format
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.locations import is_url, may_be_shown
from mm_attr.catalogue.photos.supply import check_photos
from mm_attr.catalogue.reader import Catalogue
from mm_attr.errors import InputError
from mm_attr.hub.outputs import DECISIONS_SUFFIX, Output, claimed
from mm_attr.review.file import REVIEW_SUFFIX, beside, reviewed_lines
from mm_attr.review.record import DecisionRecord
from mm_attr.schema.product import Photo, Product
from mm_attr.schema.values import fold, set_text

logger = logging.getLogger(__name__)

MAX_VALUE_CHARACTERS = 1000

Location = str | os.PathLike[str]


@dataclass
class OpenCell:
    """The next cell to settle. `key` names its product, and `known` has its other values."""

    key: str
    attribute: str
    product: Product
    known: dict[str, str]
    prediction: Prediction
    photo: Photo | None


class ReviewSession:
    """The doubtful cells of one fill. Each decision is on disk when its call returns.

    By default the filled catalogue and the model are those beside the review file.
    """

    def __init__(
        self,
        review: Location,
        model: ModelSource | None = None,
        layout: Layout | None = None,
        inputs: str = "both",
    ) -> None:
        self.review = review = Path(review)
        doubtful = {cell for cell, is_filled in _reviewed_cells(review) if not is_filled}
        self.filled = _filled_catalogue(review)
        self.run = PredictionRun.start(model or beside(self.filled, ".model"), inputs)
        self._open(layout := layout or Layout(), doubtful)
        # Format 1 knew fewer shops, and took more tables for WooCommerce. Its ids may be theirs.
        is_older = self.run.layout.is_first_format and not layout.shop
        for shop in ("none", "woocommerce"):
            if is_older and doubtful and not self.cells:
                with suppress(InputError):
                    self._open(replace(layout, shop=shop), doubtful)
        if doubtful and not self.cells:
            raise InputError(f"No blank cell of {self.filled} is in {review}. Check --id.")
        found = {_cell(self.products[key].id, name) for key, name in self.cells}
        if lost := len(doubtful - found):
            logger.warning("%d cells of %s are not blanks of %s.", lost, review, self.filled)
        self.record = DecisionRecord(beside(self.filled, DECISIONS_SUFFIX))
        if stray := sum(key not in self._keys for key, _ in self.decisions()):
            logger.warning("%d decisions are kept for products that %s lacks.", stray, self.filled)

    def _open(self, layout: Layout, doubtful: set[tuple[str, str]]) -> None:
        self.source = Catalogue(self.filled, layout, self.run.layout)
        self.products: dict[str, Product] = {}
        self.cells: list[tuple[str, str]] = []
        self._key_of_id: dict[str, str | None] = {}
        self._keys: set[str] = set()
        shop_ids = self.source.id_column if self.source.shop.name else None
        for key, product, row in self._rows():
            self._keys.add(key)
            if key and shop_ids is not None and row[shop_ids].strip():
                self._key_of_id[product.id] = None if product.id in self._key_of_id else key
            if names := [name for name in product.blanks if _cell(product.id, name) in doubtful]:
                self.products[key] = product
                self.cells += [(key, name) for name in names]

    def check_photos(self) -> None:
        if self.run.uses_photos:
            photos = [p.photo for p in self.products.values() if p.photo]
            check_photos(photos, len(photos))

    def _rows(self) -> Iterator[tuple[str, Product, list[str]]]:
        """Yield each row with its key and product. A key follows its product's id and text."""
        repeats: Counter[str] = Counter()
        for number, row in self.source.numbered_rows():
            if not number:
                yield "", Product(), row
                continue
            product = self.source.product(row, number)
            identity = digest(
                product.id, product.text or os.path.basename(str(product.photo or ""))
            )
            repeats[identity] += 1
            yield f"{identity}-{repeats[identity]}", product, row

    def decisions(self) -> dict[tuple[str, str], str | None]:
        """Each settled cell's value, or None where it was skipped, oldest first.

        A shop's own id outlasts a change in the text, as when a new model reads more columns.
        """
        rows = self.record.rows()
        return {(self._key_of_id.get(id_) or key, name): value for key, id_, name, value in rows}

    def counts(self) -> dict[str, int]:
        decisions = self.decisions()
        values = [decisions[cell] for cell in self.cells if cell in decisions]
        skipped = values.count(None)
        return {
            "left": len(self.cells) - len(values),
            "decided": len(values) - skipped,
            "skipped": skipped,
        }

    def next_cell(self) -> OpenCell | None:
        """Predict the first unsettled cell afresh, given its product's decisions so far."""
        decisions = self.decisions()
        key, name = next((cell for cell in self.cells if cell not in decisions), ("", ""))
        if not key:
            return None
        product, predictor = self.products[key], self.run.predictor
        columns = self.source.labels
        decided = {n: value for n in predictor.schema.names if (value := decisions.get((key, n)))}
        labels = {n: columns.typed_members(n, value) for n, value in decided.items()}
        labels |= {n: list(values) for n, values in product.labels.items() if values}
        known = {n: self._text(n, values) for n, values in labels.items() if any(values)}
        informed = replace(product, labels=labels)
        (request,) = self.run.requests([informed])
        (prediction,) = predictor.predict_many([request])
        # A photo still helps a person, but nothing is downloaded that the fill did not use.
        photo = request.photo if is_url(product.photo) else product.photo
        is_shown = may_be_shown(product.photo, self.source.photo_folders)
        return OpenCell(key, name, product, known, prediction, photo if is_shown else None)

    def decide(self, key: str, attribute: str, value: str | None) -> None:
        """Settle a cell with a value, known to the model or new, or skip it with None.

        A set is given as `Black; White`.
        """
        if (key, attribute) not in self.cells:
            raise InputError("That cell is not one of those left for review.")
        if value is not None:
            value = self._checked(attribute, value.strip())
        self.record.add(key, self.products[key].id, attribute, value)

    def _text(self, attribute: str, values: list[str]) -> str:
        return set_text(values) if attribute in self.source.labels.sets else values[0]

    def _checked(self, attribute: str, value: str) -> str:
        labels = self.source.labels
        members = labels.typed_members(attribute, value)
        if not (members and 0 < len(value) <= MAX_VALUE_CHARACTERS and value.isprintable()):
            raise InputError(f"A value is one line of 1 to {MAX_VALUE_CHARACTERS:,} characters.")
        members = list(dict.fromkeys(self._checked_member(attribute, each) for each in members))
        if not labels.written(attribute, text := self._text(attribute, members)):
            raise InputError("This file cannot hold those values in one cell. Give fewer.")
        return text

    def _checked_member(self, attribute: str, value: str) -> str:
        schema, labels = self.run.predictor.schema, self.source.labels
        if looks_like_formula(value) and not schema.knows(attribute, value):
            raise InputError("A spreadsheet would take that value for a formula. Reword it.")
        if not labels.is_value(value):
            raise InputError(f"{value!r} stands for no value, which is not written. Skip the cell.")
        if not labels.written(attribute, self._text(attribute, [value])):
            raise InputError(f"{value!r} is not in the taxonomy, or this file cannot hold it.")
        field = labels.columns[attribute]
        if field.standard and schema.knows(attribute, handle := field.spell(value)):
            value = handle
        return schema.spellings(attribute, value)[0]

    def undo(self) -> None:
        self.record.undo()

    def reopen_skipped(self) -> None:
        self.record.forget_skips()

    def merge(
        self, out: Location | None = None, changes: Location | None = None, overwrite: bool = False
    ) -> tuple[Path, int]:
        """Write the filled catalogue with the decisions in it. Return its name and their number.

        `changes` gets only the products that the fill or a person changed, for the shop's importer.
        """
        stem = beside(self.filled, ".reviewed")
        merged = Output(
            out or f"{stem}{self.filled.name[len(stem.stem) :]}", "reviewed catalogue", overwrite
        )
        changed = Output(changes, "changes file", overwrite) if changes else None
        inputs = self.filled, self.review, self.source.layout.taxonomy
        with claimed([merged, changed], *inputs), ExitStack() as whole:
            check_format(self.filled, merged.path)
            if changed:
                self.source.check_changes(changed.path)
            decided, guessed = zip(*self._cells_to_merge(), strict=True)
            self.source.write(whole.enter_context(merged.writing()), decided)
            if changed:
                cells = map(dict.__or__, guessed, decided)
                self.source.write_changes(whole.enter_context(changed.writing()), cells)
        return merged.path, sum(map(len, decided))

    def _cells_to_merge(self) -> Iterator[tuple[dict[str, str], dict[str, str]]]:
        """Yield each row's decided cells, and those that the fill wrote."""
        labels, values = self.source.labels, defaultdict[str, dict[str, str]](dict)
        for (key, name), value in self.decisions().items():
            members = labels.typed_members(name, value) if value and name in labels.columns else []
            if members and (text := labels.written(name, self._text(name, members))):
                values[key][name] = text
        written = {cell for cell, is_filled in _reviewed_cells(self.review) if is_filled}
        for key, product, row in self._rows():
            guessed = {
                name: labels.columns[name].text(row)
                for name in product.labels
                if _cell(product.id, name) in written and name not in product.blanks
            }
            # A person outranks a later fill, but not a value that the catalogue now gives itself.
            open_names = {*product.blanks, *guessed}
            yield {n: text for n, text in values.get(key, {}).items() if n in open_names}, guessed


def _reviewed_cells(review: Path) -> Iterator[tuple[tuple[str, str], bool]]:
    """Yield each line's cell, and whether the model filled it."""
    if not review.name.endswith(REVIEW_SUFFIX):
        raise InputError(f"Give the review file that fill wrote, such as filled{REVIEW_SUFFIX}.")
    return ((_cell(id_, name), filled) for id_, name, _, filled in reviewed_lines(review))


def _cell(id_: str, attribute: str) -> tuple[str, str]:
    """A spreadsheet may have dropped leading zeros, or the apostrophe before a formula."""
    return fold(id_).lstrip("'0"), fold(attribute).lstrip("'")


def _filled_catalogue(review: Path) -> Path:
    stem = review.name.removesuffix(REVIEW_SUFFIX)
    suffixes = [suffix for each in FORMATS for suffix in each.suffixes]
    names = {stem + suffix + gz for suffix in suffixes for gz in ("", ".gz")}
    found = [file for file in review.parent.iterdir() if file.name.lower() in map(str.lower, names)]
    if len(found) != 1:
        raise InputError(
            f"Keep exactly one filled catalogue, such as {stem}.csv, beside {review}. "
            f"There are {len(found)}."
        )
    return found[0]
