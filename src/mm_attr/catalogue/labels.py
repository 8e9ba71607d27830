"""Reading and writing a catalogue's attributes, wherever its shop keeps them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cached_property

from mm_attr.catalogue.files import looks_like_formula
from mm_attr.catalogue.implied_paths import implied_paths
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.list_style import ListStyle
from mm_attr.catalogue.path_column import PathColumn
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.fields import Field, Row
from mm_attr.catalogue.taxonomies.source import TaxonomySource
from mm_attr.schema.values import NO_VALUE, fold, set_members

NOT_IN_TAXONOMY = "path outside the taxonomy"
SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)*%?")


def would_run(value: str) -> bool:
    """Say whether a spreadsheet that opens a text file would take the cell for a formula."""
    return looks_like_formula(value) and not SIGNED_NUMBER.fullmatch(value)


class LabelColumns:
    """`columns` gives each attribute's field.

    Those of a `remembered` layout may be new. So may the `listed` ones and those that the
    `taxonomy` or the platform lists, whose values are known without the file. `listed` is None
    where only labels can teach.
    """

    def __init__(
        self,
        shop: Shop,
        layout: Layout,
        remembered: Layout | None,
        runs_formulas: bool,
        taxonomy: TaxonomySource | None,
        listed: Collection[str] | None,
    ) -> None:
        self.shop, self.runs_formulas, self.taxonomy = shop, runs_formulas, taxonomy
        self.remembered, targets = remembered, remembered or layout
        self.path = targets.path
        self.none = {fold(text) for text in (*layout.none, *targets.none)}
        blanks = {"", "[]", *layout.blanks, *targets.blanks, *shop.blanks}
        self.blanks = {text for text in blanks if fold(text) not in self.none}
        self.list_separator = layout.list_separator or targets.list_separator

        found = {name: shop.field(name) for name in targets.targets}
        absent = [name for name, field in found.items() if not field]
        self.columns = {name: self._field(name, field) for name, field in found.items()}
        for name in () if remembered else absent:
            if listed is None or not (name in listed or self.is_standard_listed(name)):
                raise shop.absent_error(name)
        shop.make_room(self.columns.values())
        separated = [name for name, field in self.columns.items() if field.separator]
        self.sets = list(remembered.sets) if remembered else separated
        self.suggestions = [name for name in absent if self.columns[name].standard]
        self._list_styles: dict[str, ListStyle] = {}
        self.paths = None
        if path := self.path:
            cells = (c for row in shop.rows() for c in self._values(path, self._text(row, path)))
            self.paths = PathColumn(cells, layout, targets, self.columns[path], taxonomy)

    def _field(self, name: str, field: Field | None) -> Field:
        shop, remembered = self.shop, self.remembered
        is_first_format = remembered and remembered.is_first_format
        if not field:
            in_column = is_first_format or name == self.path
            field = shop.in_column(shop.add_column(name)) if in_column else shop.new_field(name)
        if is_first_format and shop.table.find(name) is not None:
            field.separator = field.notation = None
        separator = self.list_separator
        # A platform's category column holds one path, and its names have commas.
        if separator and separator != field.separator and not field.maker:
            field.separator, field.escapes, field.is_spaced = separator, True, False
        elif remembered and name in remembered.sets and not (field.separator or shop.name):
            field.separator, field.escapes, field.is_spaced = ";", True, True
        return field

    def is_standard_listed(self, name: str) -> bool:
        """Say whether the taxonomy or the platform lists an attribute's values."""
        field, taxonomy = self.columns[name], self.taxonomy
        if name == self.path:
            return bool(taxonomy)
        if field.standard and taxonomy:
            return field.standard in taxonomy.attributes
        return bool(field.allowed)

    @property
    def has_lists(self) -> bool:
        others = (field for name, field in self.columns.items() if name != self.path)
        return any(field.separator for field in others)

    # Reading

    def blank_names(self, row: Row) -> list[str]:
        """Return the attributes that have no value and can safely be given one."""
        blanks = self.blanks
        return [
            name
            for name, field in self.columns.items()
            if field.text(row) in blanks and field.is_open(row)
        ]

    def _text(self, row: Row, name: str) -> str:
        return self.columns[name].text(row)

    def _is_none(self, text: str) -> bool:
        return bool(self.none) and fold(text) in self.none

    def is_value(self, text: str) -> bool:
        return text not in self.blanks and not self._is_none(text)

    def _values(self, name: str, text: str) -> list[str]:
        if text in self.blanks:
            return []
        is_path = name == self.path
        parts = [text] if self._is_none(text) else self.columns[name].values(text, is_path)
        values = list(filter(self.is_value, parts))
        return [NO_VALUE] if not (values or is_path) and any(map(self._is_none, parts)) else values

    def of_cell(self, name: str, text: str) -> list[str]:
        values = self._values(name, text)
        if name == self.path and self.paths:
            return [path for cell in values for path in self.paths.read(cell)[0]]
        return values

    def read(self, row: Row) -> dict[str, list[str]]:
        return {name: self.of_cell(name, field.text(row)) for name, field in self.columns.items()}

    def examples(self, row: Row) -> dict[str, list[str]]:
        """Return the labels to learn from: those of `read`, and an implied path."""
        labels = self.read(row)
        if self.path and (path := self.implied_path(row)):
            labels[self.path] = [path]
        return labels

    @cached_property
    def seen(self) -> dict[str, Counter[str]]:
        """The number of products that have each value of each attribute."""
        seen: dict[str, Counter[str]] = {name: Counter() for name in self.columns}
        for row in self.shop.product_rows():
            for name, values in self.read(row).items():
                seen[name].update(filter(None, values))
        return seen

    # Paths

    def stray_path(self, row: Row) -> str | None:
        """Return the path cell, if it is not a node of the taxonomy."""
        if not (self.path and self.paths and self.paths.taxonomy):
            return None
        text = self._text(row, self.path)
        is_stray = any(self.paths.read(cell)[1] for cell in self._values(self.path, text))
        return text if is_stray else None

    def _other_category(self, row: Row) -> str:
        maker = self.columns[self.path].maker if self.path else None
        others = (names for each, names in self.shop.categories.items() if maker and each != maker)
        return self.shop.cell(row, *next(others, ()))

    @cached_property
    def implied(self) -> Mapping[str, str]:
        """The path that each cell of the other maker's category column stands for."""
        if self.remembered:
            return self.remembered.implied
        path, paths, taxonomy = self.path, self.paths, self.taxonomy
        if not (path and paths and taxonomy and (maker := self.columns[path].maker)):
            return {}
        products = (
            (self._other_category(row), self.of_cell(path, self._text(row, path)))
            for row in self.shop.product_rows()
        )
        return implied_paths(products, taxonomy, maker, paths.max_depth)

    def implied_path(self, row: Row) -> str | None:
        """Return the category that a product's other category stands for, if its own is blank."""
        if not (self.path and self.implied and self._text(row, self.path) in self.blanks):
            return None
        return self.implied.get(fold(self._other_category(row)))

    # Writing

    def members(self, name: str, value: str) -> list[str]:
        """Return the values in a set's text, or the one value of any other attribute."""
        return set_members(value) if name in self.sets else [value]

    def typed_members(self, name: str, text: str) -> list[str]:
        """Return the values that a person typed, who may also use the shop's own separator."""
        field, members = self.columns[name], self.members(name, text)
        if name not in self.sets or name == self.path or field.escapes:
            return members
        return list(dict.fromkeys(v for m in members for v in field.values(m, False) if v))

    def may_guess(self, name: str, value: str) -> bool:
        """Say whether a fill may write a value unasked. A handle must be one that the store has."""
        field = self.columns[name]
        if not field.standard:
            return True
        handles = (h for m in self.members(name, value) for h in field.spell(m).split("; "))
        return name not in self.suggestions and self._handles[name].issuperset(handles)

    @cached_property
    def _handles(self) -> dict[str, set[str]]:
        """Those of each standard metafield. A model of format 1 reads a list as one value."""
        return {
            name: {handle for value in self.seen[name] for handle in field.spell(value).split("; ")}
            for name, field in self.columns.items()
            if field.standard
        }

    def written(self, name: str, value: str) -> str:
        """Spell a value or a set's text as this file would. It is empty if that is not safe."""
        parts = list(dict.fromkeys(self._spelt(name, each) for each in self.members(name, value)))
        if not (parts and all(parts)):
            return ""
        text = self._joined(name, parts) if name in self.sets else parts[0]
        return "" if self.runs_formulas and would_run(text) else text

    def _spelt(self, name: str, value: str) -> str:
        if self._is_none(value):
            return ""
        if name == self.path and self.paths:
            value = self.paths.write(value)
        value = self.columns[name].spell(value)
        return value if self.is_value(value) else ""

    def _joined(self, name: str, parts: list[str]) -> str:
        """Return the cell for a set, if it reads back as the same members."""
        field = self.columns[name]
        if name not in self._list_styles:
            cells = filter(self.is_value, map(field.text, self.shop.product_rows()))
            self._list_styles[name] = ListStyle.detect(field, cells)
        text = self._list_styles[name].join(field, parts, name == self.path)
        members = [self.of_cell(name, part) for part in parts]
        return text if [[member] for member in self.of_cell(name, text)] == members else ""

    def cells(self, row: Row, texts: Mapping[str, str]) -> dict[int, str]:
        """Return the cells that change, by column, when a row's attributes get these texts."""
        edited, cells = self.shop.widened(row), {}
        for name, text in texts.items():
            for column, cell in self.columns[name].put(edited, text).items():
                edited[column] = cells[column] = cell  # the next attribute may share this cell
        return cells
