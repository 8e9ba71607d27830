"""A column of categories, between the file's notation, the taxonomy's names and a model's."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from mm_attr.catalogue.cells import PathStyle, breadcrumbs, compact_json, split_list
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.shops.fields import Field
from mm_attr.catalogue.taxonomies.source import TaxonomySource
from mm_attr.catalogue.taxonomies.tree import Taxonomy, short_id
from mm_attr.schema.values import (
    MAX_PATH_DEPTH,
    PATH_SEPARATOR,
    check_depth,
    fold,
    path_nodes,
    split_path,
    value_key,
)

ID_STYLE = "id"


class PathColumn:
    """`cells` are the values in `field`."""

    def __init__(
        self,
        cells: Iterable[str],
        layout: Layout,
        targets: Layout,
        field: Field,
        source: TaxonomySource | None,
    ) -> None:
        self.taxonomy = source.tree(field.maker) if source else None
        self.learnt = Taxonomy((targets.node_ids or {}).items())  # the nodes as a model names them
        self.nodes = self.taxonomy or self.learnt
        self.max_depth = layout.max_depth or targets.max_depth
        self.finds_lists = not (layout.list_separator or targets.is_first_format)

        counts = Counter(cells)
        ids = [cell for cell in counts if self.nodes.by_id(cell)]
        self.writes_ids = 2 * sum(map(counts.__getitem__, ids)) > counts.total()
        self.shortens_ids = bool(ids) and "/" not in ids[0]
        remembered = targets.path_style
        if remembered == ID_STYLE:
            self.writes_ids, remembered = self.writes_ids or not counts, None
        # The slash of a name such as TV/Video says nothing about the notation.
        paths = (cell for cell in counts if not self._is_one_name(cell))
        notation = field.notation
        self.style = PathStyle(notation) if notation else PathStyle.detect(paths, remembered)
        self.translations = dict(targets.translations)
        if source and self.taxonomy is source.own:
            self.translations |= self._translations(set(counts).difference(ids), source)

        self.crumbs: dict[str, dict[str, Any]] = {}
        # Reading each cell now refuses a path that is too deep before any work.
        self.labels = {cell: self._labels(cell) for cell in counts}

    def _is_one_name(self, cell: str) -> bool:
        return ">" not in cell and len(self.nodes.by_name([cell]) or ()) == 1

    def _paths(self, cell: str) -> list[list[str]]:
        parts = split_list(cell, ",") if self.finds_lists and self.style.uses_slashes else []
        # Paths that all start at one root are a list, whichever file they have been pasted into.
        is_list = len({part.partition("/")[0] for part in parts}) == 1 and "/" in cell
        return [path for part in (parts if is_list else [cell]) for path in self.style.read(part)]

    def _translations(self, cells: Iterable[str], source: TaxonomySource) -> Mapping[str, str]:
        """Return each translated path's id, if some cell starts with a translated category."""
        roots = {levels[0] for cell in cells for levels in self._paths(cell)}
        if not (roots := {root for root in roots if not self.nodes.by_name([root])}):
            return {}
        found = {fold(path): id_ for id_, path in source.translated_paths(roots).items()}
        return found if found.keys() & map(fold, roots) else {}

    def _in_english(self, levels: list[str]) -> list[str]:
        if self.translations and not self.nodes.by_name(levels):
            for depth in range(min(len(levels), MAX_PATH_DEPTH), 0, -1):
                if self.nodes.by_name(above := levels[:depth]):
                    break
                if node := self.nodes.by_id(
                    self.translations.get(fold(PATH_SEPARATOR.join(above)))
                ):
                    return node + levels[depth:]
        return levels

    def _labels(self, cell: str) -> tuple[list[str], bool]:
        node = self.nodes.by_id(cell)
        paths, labels, is_stray = [node] if node else self._paths(cell), [], False
        for levels in map(self._in_english, paths):
            if self.taxonomy:
                levels, is_node = self.taxonomy.resolve(levels)
                is_stray |= not is_node
                if not self.learnt.by_name(levels):
                    levels = self.learnt.by_id(self.taxonomy.id_of(levels)) or levels
            if levels := levels[: self.max_depth]:
                check_depth(levels)
                labels.append(PATH_SEPARATOR.join(levels))
        if labels and (found := breadcrumbs(cell)):
            for name, crumb in zip(path_nodes(labels[0]), found[1], strict=False):
                self.crumbs.setdefault(value_key(name, True), crumb)
        return labels, is_stray

    def read(self, cell: str) -> tuple[list[str], bool]:
        """Return a cell's paths as the model names them, and whether one is no taxonomy node."""
        return self.labels.get(cell) or self._labels(cell)

    def write(self, path: str) -> str:
        """Spell a path as the column does. It is empty if the taxonomy has no part of it."""
        levels = split_path(path)
        if self.taxonomy:
            levels = self._in_taxonomy(self.taxonomy, levels)
        if self.writes_ids:
            id_ = self.nodes.id_of(levels) or ""
            return short_id(id_) if self.shortens_ids else id_
        text = self.style.write(levels) if levels else ""
        if found := breadcrumbs(text):  # the file's own objects have their links and ids
            keys = (value_key(node, True) for node in path_nodes(path))
            return compact_json(
                [self.crumbs.get(k, c) for k, c in zip(keys, found[1], strict=False)]
            )
        return text

    def _in_taxonomy(self, taxonomy: Taxonomy, levels: list[str]) -> list[str]:
        """Return the deepest node along a path that is still there, by its name or by its id."""
        for depth in range(len(levels), 0, -1):
            above = levels[:depth]
            if node := taxonomy.by_name(above) or taxonomy.by_id(self.learnt.id_of(above)):
                return node
        return taxonomy.by_id(PATH_SEPARATOR.join(levels)) or []

    @property
    def example(self) -> str:
        return ID_STYLE if self.writes_ids else self.style.example

    def node_ids(self, listed: Collection[str] = ()) -> dict[str, str]:
        """Return the id of each node along the column's paths and the `listed` ones."""
        own = {path for labels, _ in self.labels.values() for path in labels}
        # A taxonomy lists every ancestor itself, which spares splitting its thousands of paths.
        paths = own.union(() if self.taxonomy else listed)
        nodes = sorted({*listed, *(node for path in paths for node in path_nodes(path))})
        return {node: id_ for node in nodes if (id_ := self.nodes.id_of(split_path(node)))}
