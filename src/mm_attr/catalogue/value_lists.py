"""The values that an attribute may take, whether or not any product has them."""

from dataclasses import dataclass, field

from mm_attr.catalogue.columns import column_key
from mm_attr.catalogue.formats import open_table
from mm_attr.catalogue.formats.base import is_empty
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.taxonomies.tree import Taxonomy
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
    """

    meanings: dict[str, str] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)
    is_closed: bool = True
    applies: set[str] | None = None


ValueLists = dict[str, ValueList]


def read_value_lists(layout: Layout) -> ValueLists:
    """Return what the layout's `values` and `taxonomy` list for its attributes."""
    lists = _read_values(layout) if layout.values else {}
    if layout.taxonomy and layout.path:
        nodes = Taxonomy.read(layout.taxonomy).nodes()
        paths = (PATH_SEPARATOR.join(node[: layout.max_depth]) for node in nodes)
        described = lists.get(layout.path, ValueList()).meanings
        lists[layout.path] = ValueList({path: described.get(path, "") for path in paths})
    return lists


def _read_values(layout: Layout) -> ValueLists:
    assert layout.values
    table = open_table(layout.values, COLUMNS)
    attribute, value, description = *map(table.require, COLUMNS[:2]), table.find(COLUMNS[2])
    names = {column_key(name): name for name in layout.targets}
    lists: ValueLists = {}
    for row in table.rows():
        if is_empty(row) or not row[value].strip():
            continue
        key = column_key(row[attribute])
        if name := names.get(key) if names else row[attribute].strip():
            meaning = "" if description is None else row[description].strip()
            lists.setdefault(name, ValueList()).meanings[row[value].strip()] = meaning
    if not lists:
        wanted = ", ".join(layout.targets) or "any attribute"
        raise InputError(
            f"{layout.values} has no value for {wanted}. "
            "Give it a row for each value, with the attribute's name beside it."
        )
    return lists
