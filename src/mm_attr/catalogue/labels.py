"""Reading and writing a catalogue's attribute cells."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mm_attr.catalogue.cells import PathStyle, json_strings, split_list
from mm_attr.catalogue.formats.base import Table, is_empty
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.taxonomies.tree import Taxonomy
from mm_attr.schema.values import PATH_SEPARATOR, split_path

NOT_IN_TAXONOMY = "path outside the taxonomy"


@dataclass
class LabelColumns:
    """`columns` gives each attribute's index, or None where the file lacks it."""

    columns: dict[str, int | None]
    path: str | None
    blanks: Collection[str]
    list_separator: str | None
    max_depth: int | None
    style: PathStyle
    taxonomy: Taxonomy | None

    @classmethod
    def find(
        cls, table: Table, layout: Layout, remembered: Layout | None, shop_blanks: Sequence[str]
    ) -> "LabelColumns":
        targets, locate = (remembered, table.find) if remembered else (layout, table.require)
        columns = {name: locate(name) for name in targets.targets}
        index = columns.get(targets.path or "")
        paths = [] if index is None else (r[index].strip() for r in table.rows() if not is_empty(r))
        return cls(
            columns,
            targets.path,
            {"", "[]", *layout.blanks, *targets.blanks, *shop_blanks},
            layout.list_separator or targets.list_separator,
            layout.max_depth or targets.max_depth,
            PathStyle.detect(paths, targets.path_style),
            Taxonomy(layout.taxonomy) if layout.taxonomy else None,
        )

    def _cell(self, row: Sequence[str], name: str) -> str:
        index = self.columns[name]
        return "" if index is None else row[index].strip()

    def blank_names(self, row: Sequence[str]) -> list[str]:
        return [name for name in self.columns if self._cell(row, name) in self.blanks]

    def _values(self, row: Sequence[str], name: str) -> list[str]:
        cell = self._cell(row, name)
        is_json = name == self.path and json_strings(cell) is not None
        values = [cell] if is_json or cell in self.blanks else split_list(cell, self.list_separator)
        return [value for value in values if value not in self.blanks]

    def _paths(self, row: Sequence[str]) -> list[tuple[list[str], bool]]:
        cells = self._values(row, self.path) if self.path else []
        paths = [levels for cell in cells for levels in self.style.read(cell)]
        return [self.taxonomy.resolve(path) if self.taxonomy else (path, True) for path in paths]

    def read(self, row: Sequence[str]) -> dict[str, list[str]]:
        labels = {name: self._values(row, name) for name in self.columns}
        if self.path:
            paths = (levels[: self.max_depth] for levels, _ in self._paths(row) if levels)
            labels[self.path] = list(map(PATH_SEPARATOR.join, paths))
        return labels

    def stray_path(self, row: Sequence[str]) -> str | None:
        """Return the path cell, if it is not a node of the taxonomy."""
        is_stray = self.taxonomy and not all(exact for _, exact in self._paths(row))
        return self._cell(row, self.path) if is_stray and self.path else None

    def written(self, name: str, value: str) -> str:
        """Spell a predicted value as this file would. It is empty if the taxonomy has no part."""
        if name == self.path:
            levels = split_path(value)
            levels = self.taxonomy.resolve(levels)[0] if self.taxonomy else levels
            value = self.style.write(levels) if levels else ""
        if self.list_separator and json_strings(value) is None:
            value = value.replace(self.list_separator, "\\" + self.list_separator)
        return value
