"""The attributes that a model predicts, their values, and the label ids that stand for them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from mm_attr.errors import InputError
from mm_attr.schema.values import (
    NO_VALUE,
    PATH_SEPARATOR,
    Cell,
    Value,
    Values,
    accepted_values,
    path_nodes,
    set_members,
    set_text,
    split_path,
    value_key,
)

BOS, EOS = 0, 1
UNKNOWN = -100  # torch's losses skip this id


@dataclass
class Attribute:
    """A column to predict. A path's values are its nodes, each written from the root.

    The chain holds one member of a set, and the matcher adds the others. For the network alone,
    each whole set that was seen is a value. An open attribute is copied from the text, and may
    take values besides these.
    """

    name: str
    values: list[str]
    is_path: bool = False
    is_set: bool = False
    is_open: bool = False


@dataclass
class Nesting:
    """The `[parent value, child value]` pairs that two attributes may take together."""

    parent: str
    child: str
    pairs: list[list[str]]


@dataclass
class Scope:
    """The values of `parent` for which `child` applies.

    It applies unless `changes` says otherwise of a value, or of a node's nearest ancestor there.
    """

    parent: str
    child: str
    changes: dict[str, bool]

    def applies(self, values: Sequence[str], is_path: bool) -> bool:
        """Say whether it applies to a product with any of these values, or with none."""
        lines = (path_nodes(value)[::-1] if is_path else [value] for value in values)
        said = [
            next((self.changes[n] for n in nodes if n in self.changes), True) for nodes in lines
        ]
        return not said or any(said)


@dataclass
class Position:
    """One step of the chain: an attribute, or one level of a path."""

    attribute: Attribute
    level: int
    label_ids: dict[str, int]

    @property
    def no_value_id(self) -> int:
        return self.label_ids[NO_VALUE]

    @property
    def span(self) -> slice:
        return slice(self.no_value_id, self.no_value_id + len(self.label_ids))


@dataclass
class Link:
    """A nesting between two positions, as pairs of label ids."""

    parent: int
    child: int
    pairs: list[tuple[int, int]]


@dataclass
class Schema:
    """Ordered attributes and the nestings between them.

    Every chain has the same positions, and each position has label ids of its own, so one word
    under two attributes or two parents is two labels. A short path is padded with `NO_VALUE`.
    """

    attributes: list[Attribute] = field(default_factory=list)
    nestings: list[Nesting] = field(default_factory=list)
    scopes: list[Scope] = field(default_factory=list)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Schema:
        return cls(
            [Attribute(**attribute) for attribute in saved.get("attributes", [])],
            [Nesting(**nesting) for nesting in saved.get("nestings", [])],
            [Scope(**scope) for scope in saved.get("scopes", [])],
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __getitem__(self, name: str) -> Attribute:
        return self.attributes[self.names.index(name)]

    @cached_property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    @cached_property
    def path_name(self) -> str | None:
        return next((attribute.name for attribute in self.attributes if attribute.is_path), None)

    @cached_property
    def sets(self) -> set[str]:
        return {attribute.name for attribute in self.attributes if attribute.is_set}

    @cached_property
    def positions(self) -> list[Position]:
        positions = []
        next_id = EOS + 1
        for attribute in self.attributes:
            levels: dict[int, list[str]] = {}
            for value in attribute.values:
                level = len(split_path(value)) - 1 if attribute.is_path else 0
                levels.setdefault(level, []).append(value)
            for level, values in sorted(levels.items()):
                distinct = dict.fromkeys([NO_VALUE, *values])
                label_ids = {value: next_id + offset for offset, value in enumerate(distinct)}
                positions.append(Position(attribute, level, label_ids))
                next_id += len(label_ids)
        return positions

    @cached_property
    def labels(self) -> list[str]:
        """The value of each label id."""
        return ["<bos>", "<eos>", *(value for p in self.positions for value in p.label_ids)]

    @cached_property
    def links(self) -> list[Link]:
        """Path levels and nestings as one forest over the positions."""
        links = []
        for index, (above, below) in enumerate(pairwise(self.positions)):
            if below.level:
                nodes = [node for node in below.label_ids if node]
                pairs = [[path_nodes(node)[-2], node] for node in nodes]
                endings = [[node, NO_VALUE] for node in above.label_ids]
                links.append(self._link(index, index + 1, pairs + endings))
        index_of = {position.attribute.name: i for i, position in enumerate(self.positions)}
        links += [self._link(index_of[n.parent], index_of[n.child], n.pairs) for n in self.nestings]
        return links

    def _link(self, parent: int, child: int, pairs: list[list[str]]) -> Link:
        above, below = self.positions[parent].label_ids, self.positions[child].label_ids
        # Partly labelled rows can leave a child with no known parent, or a parent with no child.
        orphans = below.keys() - {value for _, value in pairs} - {NO_VALUE}
        childless = above.keys() - {value for value, _ in pairs}
        pairs = [
            *pairs,
            *([value, orphan] for value in above for orphan in sorted(orphans)),
            *([value, NO_VALUE] for value in sorted(childless)),
        ]
        return Link(parent, child, [(above[upper], below[lower]) for upper, lower in pairs])

    def check_names(self, values: Mapping[str, Any]) -> None:
        for name in values:
            if name not in self.names:
                raise InputError(
                    f"The model has no attribute {name!r}. It has: {', '.join(self.names)}."
                )

    def encode(self, values: Mapping[str, Any]) -> list[int]:
        """Return a label id for each position, `UNKNOWN` for a blank or an unseen value."""
        chain: list[int] = []
        for position in self.positions:
            accepted = self.spellings(position.attribute.name, values.get(position.attribute.name))
            value = accepted[0] if accepted else None
            if position.attribute.is_set and set_text(sorted(accepted)) in position.label_ids:
                value = value and set_text(sorted(accepted))
            if value is not None and position.attribute.is_path:
                nodes = path_nodes(value)
                value = nodes[position.level] if position.level < len(nodes) else NO_VALUE
            chain.append(UNKNOWN if value is None else position.label_ids.get(value, UNKNOWN))
        return chain

    def as_values(self, texts: Mapping[str, str | None]) -> dict[str, Value]:
        """Turn each set's text into a list."""
        return {n: set_members(t) if t and n in self.sets else t for n, t in texts.items()}

    def as_text(self, name: str, value: Value) -> str:
        """Spell a predicted value as `answers` would."""
        return next(iter(self.answers(name, value)), "")

    def answers(self, name: str, cell: Cell) -> list[str]:
        """Return the texts that are right for a labelled cell. Only the whole of a set is."""
        accepted = self.spellings(name, cell)
        return [set_text(sorted(set(accepted)))] if accepted and name in self.sets else accepted

    def decode(self, chain: Sequence[int]) -> dict[str, str | None]:
        """Return each attribute's value from one label id per position. `NO_VALUE` is None."""
        levels: dict[str, list[str]] = {name: [] for name in self.names}
        for position, label_id in zip(self.positions, chain, strict=True):
            value, found = self.labels[label_id], levels[position.attribute.name]
            if value and len(found) == position.level:
                found.append(split_path(value)[-1] if position.attribute.is_path else value)
        return {name: PATH_SEPARATOR.join(found) or None for name, found in levels.items()}

    def knows(self, name: str, value: str) -> bool:
        """Say whether an attribute has this value, or a path this node, in any spelling."""
        return value_key(value, name == self.path_name) in self._spellings[name]

    def knows_all(self, name: str, cell: Cell) -> bool:
        return self[name].is_open or all(self.knows(name, v) for v in accepted_values(cell))

    def unrelated(self, names: Collection[str]) -> list[str]:
        """Return the attributes that neither nest with any of these nor apply according to one."""
        related = set(names)
        for _ in self.nestings:
            related |= {
                x
                for n in self.nestings
                if related & {n.parent, n.child}
                for x in (n.parent, n.child)
            }
        related |= {scope.child for scope in self.scopes if scope.parent in related}
        return [name for name in self.names if name not in related]

    def spellings(self, name: str, cell: Cell) -> list[str]:
        """Return a cell's accepted values, with the known ones in the schema's spelling."""
        known, is_path = self._spellings[name], name == self.path_name
        found = []
        for value in accepted_values(cell):
            if is_path:  # a known ancestor keeps its spelling under an unknown leaf
                nodes = (known.get(value_key(node, True), node) for node in path_nodes(value))
                value = PATH_SEPARATOR.join(split_path(node)[-1] for node in nodes)
            # A saved model may hold both 2012 and 2012.0, and each must stay its own label.
            is_label = value in self._values[name]
            found.append(value if is_label else known.get(value_key(value, is_path), value))
        return found

    def is_consistent(self, values: Values) -> bool:
        """Say whether the values that are present exist and respect every nesting."""
        present = {name: value for name, value in values.items() if value}
        chain = self.encode(present)
        return all(self.knows_all(*each) for each in present.items()) and all(
            UNKNOWN in (pair := (chain[link.parent], chain[link.child])) or pair in self._pair_set
            for link in self.links
        )

    @cached_property
    def _values(self) -> dict[str, set[str]]:
        return {attribute.name: set(attribute.values) for attribute in self.attributes}

    @cached_property
    def _spellings(self) -> dict[str, dict[str, str]]:
        found = {}
        for each in self.attributes:
            members = [m for v in each.values for m in set_members(v)] if each.is_set else []
            found[each.name] = {value_key(v, each.is_path): v for v in [*members, *each.values]}
        return found

    @cached_property
    def _pair_set(self) -> set[tuple[int, int]]:
        return {pair for link in self.links for pair in link.pairs}
