"""Products from the rows of a CSV catalogue."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from datasets import Dataset

from mm_attr.data.layout import Layout
from mm_attr.data.products import product_features
from mm_attr.data.splits import group_rows
from mm_attr.data.table import Table, column_key, is_empty
from mm_attr.errors import InputError
from mm_attr.images import is_url
from mm_attr.schema import PATH_SEPARATOR, split_path

logger = logging.getLogger(__name__)

STANDARD_COLUMNS = ("id", "title", "description", "image")
TEXT_ROLES = ("title", "description")
PATTERN_FIELD = re.compile(r"\{([^{}]+)\}")
TEXT_SEPARATOR = " | "


class Catalogue:
    """A CSV file, read through a layout.

    `remembered` is a model's layout. Its columns are used where `layout` names none and the file
    has them, and its attributes may be missing from the file.
    """

    def __init__(
        self, path: str | os.PathLike[str], layout: Layout, remembered: Layout | None = None
    ) -> None:
        self.layout, self.remembered = layout, remembered or Layout()
        self.targets = self.remembered if remembered else layout
        if not self.targets.targets:
            raise InputError("Name the columns to learn with --attributes A,B,C or --path COLUMN.")
        names = [*STANDARD_COLUMNS]
        for each in (layout, self.remembered):
            names += [*each.targets, *each.text, *(getattr(each, c) or c for c in STANDARD_COLUMNS)]
        self.table = table = Table.open(Path(path), names, layout.encoding)
        locate = table.find if remembered else table.require
        self.label_columns = {name: locate(name) for name in self.targets.targets}
        self.blanks = {"", *layout.blanks, *self.remembered.blanks}

        self.id_column = self._input_column("id")
        self.group_column = self._input_column("group_by")
        # Text of a kind that the model never trained on would only mislead it.
        roles = [role for role in TEXT_ROLES if getattr(self.remembered, role)] or [*TEXT_ROLES]
        self.text_roles = {
            role: self._input_column(role)
            for role in TEXT_ROLES
            if role in roles or getattr(layout, role)
        }
        self.identity_columns = _present(list(self.text_roles.values()))
        further = map(table.require, layout.text) if layout.text else self._remembered_text()
        self.text_columns = [*self.identity_columns, *further]
        self.image_root = Path(layout.image_root or table.path.parent).absolute()
        self.image_pattern = self._image_pattern()
        self._check_roles()

    def _input_column(self, role: str) -> int | None:
        if given := getattr(self.layout, role):
            return self.table.require(given)
        remembered = getattr(self.remembered, role)
        names = [remembered, role if role in STANDARD_COLUMNS else None]
        found = _present([self.table.find(name) for name in names if name])
        if found and (remembered or found[0] not in self.label_columns.values()):
            return found[0]
        if remembered and role in ("title", "description", "image"):
            self._report_absent(remembered, role)
        return None

    def _remembered_text(self) -> list[int]:
        columns = {name: self.table.find(name) for name in self.remembered.text}
        for name in (name for name, index in columns.items() if index is None):
            self._report_absent(name, "text")
        return _present(list(columns.values()))

    def _report_absent(self, name: str, role: str) -> None:
        logger.warning(
            "The model was trained with the column %r, which %s lacks. --%s names another.",
            *(name, self.table.path, role),
        )

    def _image_pattern(self) -> list[str | int]:
        """Return the parts of a photo's path: literal text, and the indices of cells."""
        pattern = self.layout.image or self.remembered.image or ""
        parts = PATTERN_FIELD.split(pattern)
        if len(parts) == 1:
            return [*_present([self._input_column("image")])]
        if not self.layout.image:
            if (column := self.table.find("image")) is not None:
                return [column]
            if absent := [name for name in parts[1::2] if self.table.find(name) is None]:
                self._report_absent(absent[0], "image")
                return []
        return [self.table.require(part) if i % 2 else part for i, part in enumerate(parts)]

    def _check_roles(self) -> None:
        if not self.text_columns and not self.image_pattern:
            raise InputError(
                f"{self.table.path} has no title, description or image column. "
                "Name them with --title, --description or --image."
            )
        names = self.targets.targets
        if len(set(map(column_key, names))) < len(names):
            raise InputError(f"An attribute is named twice in: {', '.join(names)}.")
        for name, index in self.label_columns.items():
            if index in self.text_columns:
                raise InputError(f"{name!r} is both an input and an attribute. Choose one.")

    def found_layout(self) -> Layout:
        """Return the layout, with the text columns that were found by their usual names."""
        found: dict[str, Any] = {
            role: self.table.header[index].strip()
            for role, index in self.text_roles.items()
            if index is not None
        }
        return replace(self.layout, **found)

    def numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each product's row, counting from one."""
        number = 0
        for number, row in enumerate(filterfalse(is_empty, self.table.rows()), start=1):
            yield number, row
        if not number:
            raise InputError(f"{self.table.path} has a header but no products.")

    def labels(self, row: Sequence[str]) -> dict[str, str | None]:
        """Return each attribute's cell without outer spaces, or None for a blank."""
        cells = {n: "" if i is None else row[i].strip() for n, i in self.label_columns.items()}
        return {name: None if cell in self.blanks else cell for name, cell in cells.items()}

    def product(self, row: Sequence[str], number: int) -> dict[str, Any]:
        """Return a row's `id`, `text` and `image`. Without an id, its number stands in."""
        texts = (" ".join(row[index].split()) for index in self.text_columns)
        return {
            "id": str(number) if self.id_column is None else row[self.id_column].strip(),
            "text": TEXT_SEPARATOR.join(filter(None, texts)),
            "image": self._photo(row),
        }

    def _photo(self, row: Sequence[str]) -> str | None:
        parts = [row[p].strip() if isinstance(p, int) else p or None for p in self.image_pattern]
        if not parts or "" in parts:
            return None
        location = "".join(filter(None, parts))
        return location if is_url(location) else os.path.join(self.image_root, location)

    def to_dataset(self) -> Dataset:
        """Return every product, with a `group` that is shared by rows of one product."""
        products: list[dict[str, Any]] = []
        identities = []
        path = self.targets.path
        for number, row in self.numbered_rows():
            labels: dict[str, Any] = self.labels(row)
            if path:
                levels = split_path(labels[path] or "")
                labels[path] = [PATH_SEPARATOR.join(levels)] if levels else []
            products.append(self.product(row, number) | {"labels": labels})
            if self.group_column is None:
                texts = [" ".join(row[i].casefold().split()) for i in self.identity_columns]
                identities.append([*texts, products[-1]["image"]])
            else:
                identities.append([row[self.group_column].strip()])
        dataset = Dataset.from_list(products, product_features(self.targets.attributes, path))
        return dataset.add_column("group", group_rows(identities, self.group_column is None))


def _present(columns: Sequence[int | None]) -> list[int]:
    return [index for index in columns if index is not None]


def load_catalogue(path: str | os.PathLike[str], layout: Layout) -> Dataset:
    """Read a CSV catalogue as a dataset of products."""
    return Catalogue(path, layout).to_dataset()
