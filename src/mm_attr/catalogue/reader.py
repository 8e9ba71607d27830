"""Products from the rows of a catalogue."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from datasets import Dataset

from mm_attr.catalogue.caches import cache_folder
from mm_attr.catalogue.cells import PathStyle, plain_text
from mm_attr.catalogue.changes import ChangesFile
from mm_attr.catalogue.columns import column_key
from mm_attr.catalogue.dataset import MORE_PHOTOS, dataset_row, product_features
from mm_attr.catalogue.edits import table_edits
from mm_attr.catalogue.formats import TableSource, open_table
from mm_attr.catalogue.formats.base import MAX_CELL_CHARACTERS, is_empty
from mm_attr.catalogue.formats.frames import FrameTable
from mm_attr.catalogue.input_columns import STANDARD_COLUMNS, InputColumns, text_language
from mm_attr.catalogue.labels import NOT_IN_TAXONOMY, LabelColumns
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.shops import SIGNATURE_COLUMNS, recognise_shop
from mm_attr.catalogue.splits import group_rows
from mm_attr.catalogue.standard_lists import catalogue_lists
from mm_attr.catalogue.suggestions import suggested_options
from mm_attr.catalogue.targets import Choice, listed_targets
from mm_attr.catalogue.taxonomies import open_taxonomy
from mm_attr.catalogue.value_lists import ValueLists, read_values
from mm_attr.errors import InputError
from mm_attr.schema.problems import Problems
from mm_attr.schema.product import MAX_PHOTOS, TEXT_SEPARATOR, Product
from mm_attr.schema.values import fold

logger = logging.getLogger(__name__)


class Catalogue:
    """A table, read through a layout.

    `remembered` is a model's layout. Its columns are used where `layout` names none and the file
    has them, and its attributes may be missing from the file. `with_lists`, so may those whose
    values are listed. A layout with no targets gets those of `values`, or those of its shop.
    """

    def __init__(
        self,
        source: TableSource,
        layout: Layout,
        remembered: Layout | None = None,
        *,
        needs_targets: bool = True,
        with_lists: bool = True,
    ) -> None:
        self.layout, self.remembered = layout, remembered or Layout()
        names = [*STANDARD_COLUMNS, *SIGNATURE_COLUMNS]
        for each in (layout, self.remembered):
            names += [*each.targets, *each.text, *(getattr(each, c) or c for c in STANDARD_COLUMNS)]
        self.table = table = open_table(source, names, layout.encoding, layout.sheet)
        self.shop = recognise_shop(table, lambda: filterfalse(is_empty, table.rows()), layout.shop)
        self._given_lists = read_values(layout) if with_lists and not remembered else None
        language = partial(text_language, self.shop, layout)
        taxonomy = open_taxonomy(layout.taxonomy, language) if layout.taxonomy else None
        if self._given_lists and not layout.attributes:
            self.layout = layout = listed_targets(self.shop, layout, self._given_lists)
        if needs_targets and self.shop.name and not (remembered or layout.targets):
            choice = Choice(self.shop, layout, taxonomy, language, with_lists)
            self.layout, layout, taxonomy = choice.layout, choice.layout, choice.taxonomy
        self.targets = remembered or layout
        if needs_targets and not self.targets.targets:
            raise self._no_targets()
        self._check_names()
        self.labels = LabelColumns(
            self.shop, layout, remembered, table.runs_formulas, taxonomy, self._given_lists
        )
        fields = self.labels.columns.values()
        if taxonomy and not (self.targets.path or any(field.standard for field in fields)):
            raise InputError("--taxonomy applies to a column of paths. Name it with --path.")
        self.label_columns = {f.column: n for n, f in self.labels.columns.items() if f.is_column}

        self.inputs = InputColumns(self.shop, layout, remembered, self.label_columns)
        self.id_column = self.inputs.id_column
        self._check_roles()

    @property
    def photo_folders(self) -> list[Path]:
        """A cell can name any picture on the disk, and only those in here may be shown."""
        return [self.table.path.parent, self.inputs.image_root, cache_folder("embedded")]

    def _check_roles(self) -> None:
        if not self.inputs.text_columns and not self.inputs.photos.pattern:
            raise InputError(
                f"{self.table.path} has no title, description or image column. "
                "Name them with --title, --description or --image."
            )
        for index, name in self.label_columns.items():
            if index in self.inputs.text_columns:
                raise InputError(f"{name!r} is both an input and an attribute. Choose one.")
        if len(self.label_columns) < sum(f.is_column for f in self.labels.columns.values()):
            raise self._named_twice()

    def _no_targets(self) -> InputError:
        inputs = [
            *STANDARD_COLUMNS,
            *(name for names in self.shop.columns.values() for name in names),
        ]
        likely = suggested_options(self.shop, self.shop.find_all(*inputs, *self.shop.text_columns))
        return InputError(
            "Name the columns to learn with --attributes A,B,C or --path COLUMN."
            + (f" These look likely: {likely}" if likely else "")
        )

    def _check_names(self) -> None:
        if len(set(map(column_key, self.targets.targets))) < len(self.targets.targets):
            raise self._named_twice()

    def _named_twice(self) -> InputError:
        return InputError(f"An attribute is named twice in: {', '.join(self.targets.targets)}.")

    @cached_property
    def lists(self) -> ValueLists:
        """What is known of the attributes without any label. A model has its own."""
        given = self._given_lists
        return {} if given is None else catalogue_lists(self.labels, given)

    def found_layout(self) -> Layout:
        """Return the layout, with what was found in the file in place of what was left open."""
        found: dict[str, Any] = {
            role: self.table.header[index].strip()
            for role, index in self.inputs.text_roles.items()
            if index is not None
        }
        if not self.layout.text:
            found["text"] = tuple(
                self.table.header[index].strip() for index in self.inputs.further_text
            )
        paths = self.labels.paths
        style = paths.example if paths else PathStyle.example
        listed = self.lists.get(self.labels.path or "")
        return replace(
            self.layout,
            path_style=style,
            node_ids=paths.node_ids(listed.meanings if listed else ()) if paths else {},
            sets=tuple(self.labels.sets),
            translations=paths.translations if paths else {},
            implied=self.labels.implied,
            **found,
        )

    def numbered_rows(self) -> Iterator[tuple[int | None, list[str]]]:
        """Yield every row. Products are counted from one; empty and variant rows have no number."""
        number, previous = 0, None
        for row in self.table.rows():
            if is_empty(row):
                yield None, row
                continue
            if max(map(len, row)) > MAX_CELL_CHARACTERS:
                raise InputError(
                    f"{self.table.path}: a cell after product {number} has over "
                    f"{MAX_CELL_CHARACTERS:,} characters. Shorten it, or remove that column."
                )
            is_variant = self.shop.is_variant(row, previous)
            number, previous = number + (not is_variant), row
            yield None if is_variant else number, row
        if not number:
            raise InputError(f"{self.table.path} has a header but no products.")

    def product_id(self, row: Sequence[str], number: int) -> str:
        given = "" if self.id_column is None else row[self.id_column].strip()
        return given or str(number)

    def product(self, row: Sequence[str], number: int, with_cells: bool = False) -> Product:
        cells = (row[index] for index in self.inputs.text_columns)
        as_learnt = cells if self.remembered.is_first_format else map(self.shop.unescaped, cells)
        return Product(
            self.product_id(row, number),
            TEXT_SEPARATOR.join(filter(None, map(plain_text, as_learnt))),
            tuple(dict.fromkeys(self.inputs.photos.all(row))),
            self.labels.read(row),
            self.labels.blank_names(row),
            dict(zip(map(str.strip, self.table.header), row, strict=True)) if with_cells else {},
        )

    def report_stray_path(self, row: Sequence[str], number: int, problems: Problems) -> None:
        if path := self.labels.stray_path(row):
            message = f"Product {self.product_id(row, number)}: {path!r} is not in the taxonomy."
            problems.add(NOT_IN_TAXONOMY, message)

    def title(self, row: Sequence[str]) -> str:
        return next((row[index] for index in self.inputs.text_columns), "")

    def photo(self, row: Sequence[str]) -> str | None:
        return next(self.inputs.photos.all(row), None)

    def filled_frame(self, changes: Iterable[Mapping[str, str]]) -> Any:
        assert isinstance(self.table, FrameTable)
        return self.table.filled(*table_edits(self.table, self.labels, changes))

    def write(self, out: Path, changes: Iterable[Mapping[str, str]]) -> None:
        """Write a copy, given each row's new attribute cells. Absent attributes are appended."""
        try:
            self.table.write(out, *table_edits(self.table, self.labels, changes))
        except UnicodeEncodeError as error:
            raise InputError(
                f"A filled value cannot be written in {self.layout.encoding}. "
                "Save the file as UTF-8."
            ) from error

    def check_changes(self, out: Path) -> None:
        """Refuse, before any work, a changes file that the shop's importer could not take."""
        ChangesFile(out, self.table, self.labels, self.id_column)

    def write_changes(self, out: Path, changes: Iterable[Mapping[str, str]]) -> int:
        """Write only the products in `changes`, for the shop's importer. Return their number."""
        return ChangesFile(out, self.table, self.labels, self.id_column).write(changes)

    def to_dataset(self) -> Dataset:
        """Return every product, with a `group` that is shared by rows of one product."""
        products: list[Product] = []
        families, likenesses, problems, implied = [], [], Problems(), 0
        for number, row in self.numbered_rows():
            if number is None:
                continue
            products.append(product := self.product(row, number))
            if self.labels.implied_path(row):
                products[-1], implied = (
                    replace(product, labels=self.labels.examples(row)),
                    implied + 1,
                )
            self.report_stray_path(row, number, problems)
            if self.inputs.group_column is None:
                texts = [fold(row[i]) for i in self.inputs.described_by]
                likenesses.append([*texts, next(self.inputs.photos.in_row(row), None)])
                families.append(self.shop.family(row))
            else:
                families.append(row[self.inputs.group_column].strip())
        problems.log_totals()
        if implied:
            logger.info(
                "%s products with no %s count as labelled, by their other category column.",
                *(f"{implied:,}", self.targets.path),
            )
        lists = self.labels.has_lists
        features = product_features(self.targets.attributes, self.targets.path, lists)
        rows = [dataset_row(product, self.targets.path, lists) for product in products]
        dataset = Dataset.from_list(rows, features)
        if any(more := [list(product.photos[1:MAX_PHOTOS]) for product in products]):
            dataset = dataset.add_column(MORE_PHOTOS, more)
        return dataset.add_column("group", group_rows(families, likenesses))


def load_catalogue(source: TableSource, layout: Layout) -> Dataset:
    """Read a catalogue's file, or a dataset of plain columns, as a dataset of products."""
    return Catalogue(source, layout, with_lists=False).to_dataset()
