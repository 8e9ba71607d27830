"""Reading and writing a catalogue's attributes, wherever its shop keeps them."""

import re
from collections.abc import Collection, Mapping

from mm_attr.catalogue.files import looks_like_formula
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.path_column import PathColumn
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.fields import Field, Row

NOT_IN_TAXONOMY = "path outside the taxonomy"
SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)*%?")


def would_run(value: str) -> bool:
    """Say whether a spreadsheet that opens a text file would take the cell for a formula."""
    return looks_like_formula(value) and not SIGNED_NUMBER.fullmatch(value)


class LabelColumns:
    """`columns` gives each attribute's field. Those of a `remembered` layout may be new."""

    def __init__(
        self,
        shop: Shop,
        layout: Layout,
        remembered: Layout | None,
        runs_formulas: bool,
        listed: Collection[str] = (),
    ) -> None:
        self.shop, self.runs_formulas, self.listed = shop, runs_formulas, listed
        targets = remembered or layout
        self.path = targets.path
        self.blanks = {"", "[]", *layout.blanks, *targets.blanks, *shop.blanks}
        self.list_separator = layout.list_separator or targets.list_separator
        self.columns = {name: self._field(name, remembered) for name in targets.targets}
        shop.make_room(self.columns.values())
        self.paths = None
        if path := self.path:
            cells = (cell for row in shop.rows() for cell in self._values(row, path))
            self.paths = PathColumn(cells, layout, targets, self.columns[path].notation)

    def _field(self, name: str, remembered: Layout | None) -> Field:
        shop, is_first_format = self.shop, remembered and remembered.is_first_format
        if not (field := shop.field(name)):
            if not remembered and name not in self.listed:
                raise shop.absent_error(name)
            in_column = is_first_format or name == self.path
            field = shop.in_column(shop.add_column(name)) if in_column else shop.new_field(name)
        if is_first_format and shop.table.find(name) is not None:
            field.separator = field.notation = None
        if self.list_separator and self.list_separator != field.separator:
            field.separator, field.escapes = self.list_separator, True
        return field

    @property
    def has_lists(self) -> bool:
        others = (field for name, field in self.columns.items() if name != self.path)
        return any(field.separator for field in others)

    def blank_names(self, row: Row) -> list[str]:
        """Return the attributes that have no value and can safely be given one."""
        blanks = self.blanks
        return [
            name
            for name, field in self.columns.items()
            if field.text(row) in blanks and field.is_open(row)
        ]

    def _values(self, row: Row, name: str) -> list[str]:
        field = self.columns[name]
        if (text := field.text(row)) in self.blanks:
            return []
        return [
            value for value in field.values(text, name == self.path) if value not in self.blanks
        ]

    def read(self, row: Row) -> dict[str, list[str]]:
        labels = {name: self._values(row, name) for name in self.columns}
        if self.path and self.paths:
            labels[self.path] = [p for cell in labels[self.path] for p in self.paths.read(cell)[0]]
        return labels

    def stray_path(self, row: Row) -> str | None:
        """Return the path cell, if it is not a node of the taxonomy."""
        if not (self.path and self.paths and self.paths.taxonomy):
            return None
        is_stray = any(self.paths.read(cell)[1] for cell in self._values(row, self.path))
        return self.columns[self.path].text(row) if is_stray else None

    def written(self, name: str, value: str) -> str:
        """Spell a value as this file would. It is empty if the file cannot safely hold it."""
        if name == self.path and self.paths:
            value = self.paths.write(value)
        value = self.columns[name].spell(value)
        return "" if value in self.blanks or (self.runs_formulas and would_run(value)) else value

    def cells(self, row: Row, texts: Mapping[str, str]) -> dict[int, str]:
        """Return the cells that change, by column, when a row's attributes get these texts."""
        edited, cells = self.shop.widened(row), {}
        for name, text in texts.items():
            for column, cell in self.columns[name].put(edited, text).items():
                edited[column] = cells[column] = cell  # the next attribute may share this cell
        return cells
