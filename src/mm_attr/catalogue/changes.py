"""The changes file: only what was filled, in the form that a shop's importer takes."""

import csv
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from mm_attr.catalogue.formats.base import Table
from mm_attr.catalogue.labels import LabelColumns, would_run
from mm_attr.catalogue.shops.fields import Row
from mm_attr.errors import InputError

logger = logging.getLogger(__name__)


class ChangesFile:
    """Making one refuses a file that could not be imported."""

    def __init__(self, out: Path, table: Table, labels: LabelColumns, id_: int | None) -> None:
        self.out, self.table, self.labels, self.shop = out, table, labels, labels.shop
        if out.suffix.lower() not in (suffixes := self.shop.import_suffixes):
            raise InputError(
                f"An importer would not take that file. End --changes in {' or '.join(suffixes)}."
            )
        self.keys = self.shop.import_keys(id_)
        if not self.keys:
            raise InputError(
                f"{table.path} has no id column, by which an importer finds a product. "
                + ("Export it again with one." if self.shop.name else "Name one with --id.")
            )

    def write(self, changes: Iterable[Mapping[str, str]]) -> int:
        """Return the number of products written."""
        # The header depends on every change, so they wait on disk until it is known.
        with TemporaryFile("w+", dir=self.out.parent) as waiting:
            products, columns = self._collect(changes, waiting)
            waiting.seek(0)
            with open(self.out, "w", encoding="utf-8", errors="replace", newline="") as file:
                writer = csv.writer(
                    file, "excel" if self.out.suffix.lower() == ".csv" else "excel-tab"
                )
                writer.writerow(self.shop.header[column].strip() for column in columns)
                rows = self.shop.import_rows(self._edited(waiting))
                writer.writerows([row[column] for column in columns] for row in rows)
        return products

    def _collect(
        self, changes: Iterable[Mapping[str, str]], waiting: IO[str]
    ) -> tuple[int, list[int]]:
        """Write a line of cells for each row. Return the products' number and their columns."""
        products, nameless, columns = 0, 0, set()
        if not self.shop.name:
            columns = {field.column for field in self.labels.columns.values()}
        formulas = 0  # a workbook or a feed holds them as text, and this file cannot
        for given, row in zip(changes, self.table.rows(), strict=False):
            cells, texts = {}, {name: text for name, text in given.items() if not would_run(text)}
            formulas += len(given) - len(texts)
            if texts and any(row[key].strip() for key in self.keys):
                cells = self.labels.cells(self.shop.import_form(row), texts)
                columns |= self.shop.import_columns(row, set(cells))
                products += 1
            elif texts:
                nameless += 1  # an importer would make a new product of it
            waiting.write(json.dumps(list(cells.items())) + "\n")
        if formulas:
            logger.warning("%d values look like formulas, and are not in the changes.", formulas)
        if nameless:
            logger.warning("%d changed products have no id, and are not in the changes.", nameless)
        return products, [*self.keys, *sorted(columns.difference(self.keys))]

    def _edited(self, waiting: IO[str]) -> Iterator[tuple[Row, bool]]:
        for row in self.table.rows():
            cells = json.loads(waiting.readline() or "[]")
            edited = self.shop.import_form(row)
            for column, cell in cells:
                edited[column] = cell
            yield edited, bool(cells)
