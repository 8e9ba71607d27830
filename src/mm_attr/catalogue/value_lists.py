"""The values that an attribute may take, whether or not any product has them."""

from dataclasses import dataclass, field
from typing import Any

from mm_attr.catalogue.columns import column_key
from mm_attr.catalogue.formats import open_table
from mm_attr.catalogue.formats.base import is_empty
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.taxonomies import open_taxonomy
from mm_attr.catalogue.taxonomies.source import TaxonomySource
from mm_attr.catalogue.taxonomies.tree import Taxonomy, short_id
from mm_attr.errors import InputError
from mm_attr.schema.values import PATH_SEPARATOR

COLUMNS = ("attribute", "value", "description")


@dataclass
class ValueList:
    """What is known of an attribute without any label.

    Attributes:
        meanings: Each value as a cell spells it, with its description, which may be empty.
        names: A value's plain names, if its spelling is a handle or the shop is not in English.
            The English one comes first. A node's names leave out the path above it.
        is_closed: Whether a label outside the list is a stray, and never to be written.
        applies: The categories that have this attribute. None stands for all.
        lists_unseen: Whether a model gets the listed values that no label has.
    """

    meanings: dict[str, str] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)
    is_closed: bool = True
    applies: set[str] | None = None
    lists_unseen: bool = True

    def to_saved(self) -> dict[str, Any]:
        """What a model keeps to be fitted again. Its schema has the values and their scope."""
        meanings = {value: meaning for value, meaning in self.meanings.items() if meaning}
        return {"meanings": meanings, "names": self.names, "has_scope": self.applies is not None}


ValueLists = dict[str, ValueList]


def read_value_lists(layout: Layout) -> ValueLists:
    """Return what the layout's `values` and `taxonomy` list, for products that are in no table."""
    lists = read_values(layout)
    if layout.taxonomy and layout.path:
        source = open_taxonomy(layout.taxonomy)
        lists[layout.path] = path_list(source, source.own, lists.get(layout.path), layout.max_depth)
    return lists


def path_list(
    source: TaxonomySource, tree: Taxonomy, described: ValueList | None, max_depth: int | None
) -> ValueList:
    """List the nodes of one of the source's trees."""
    listed, meanings = ValueList(), described.meanings if described else {}
    translated = source.translated_paths() if tree is source.own else {}
    for node in tree.nodes():
        if node == node[:max_depth]:
            path = PATH_SEPARATOR.join(node)
            listed.meanings[path] = meanings.get(path, "")
            if translated and (other := translated.get(short_id(tree.id_of(node) or ""))):
                listed.names[path] = [node[-1], other.rpartition(">")[2].strip()]
    return listed


def read_values(layout: Layout) -> ValueLists:
    """Return the lists in `values`: those of the layout's attributes, or all if it names none."""
    if not layout.values:
        return {}
    table = open_table(layout.values, COLUMNS)
    attribute, value, description = *map(table.require, COLUMNS[:2]), table.find(COLUMNS[2])
    names = {column_key(name): name for name in layout.targets}
    lists: ValueLists = {}
    for row in table.rows():
        if is_empty(row) or not row[value].strip():
            continue
        key = column_key(row[attribute])
        if key and not layout.attributes:
            names.setdefault(key, row[attribute].strip())
        if name := names.get(key):
            meaning = "" if description is None else row[description].strip()
            lists.setdefault(name, ValueList()).meanings[row[value].strip()] = meaning
    if not lists:
        wanted = ", ".join(layout.targets) or "any attribute"
        raise InputError(
            f"{layout.values} has no value for {wanted}. "
            "Give it a row for each value, with the attribute's name beside it."
        )
    return lists
