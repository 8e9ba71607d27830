"""Finding the categories that each attribute applies to."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from scipy.special import betaln

from mm_attr.catalogue.dataset import LabelCounts
from mm_attr.catalogue.value_lists import ValueLists
from mm_attr.schema.chain import Attribute, Schema, Scope
from mm_attr.schema.values import path_nodes

# Nats by which "some categories never have it" must explain the blanks better than chance does.
MIN_EVIDENCE = 6.0
MIN_SURPRISE = 3.0  # nats, that none of one category's products has it
MIN_CATEGORISED = 0.8  # of the products that have it. A column that is mostly blank sorts nothing.

Counts = Mapping[str, tuple[int, int]]  # by category: the products, and those that have a value


def infer_scopes(
    schema: Schema, rows: LabelCounts, lists: ValueLists, names: Collection[str]
) -> list[Scope]:
    """The taxonomy says where an attribute applies. Without it, the labels may show it."""
    scopes, path = [], next((a for a in schema.attributes if a.is_path), None)
    for child in (attribute for attribute in schema.attributes if attribute.name in names):
        applies = lists[child.name].applies if child.name in lists else None
        if path and applies is not None:
            counts = _counts(schema, rows, path, child.name, with_ancestors=False)
            used = {node for node, (_, filled) in counts.items() if filled}
            scopes.append(Scope(path.name, child.name, _changes(path.values, applies | used)))
        elif found := list(_learnt(schema, rows, child)):
            scopes.append(max(found, key=lambda each: each[0])[1])
    return scopes


def _changes(nodes: Collection[str], applies: Collection[str]) -> dict[str, bool]:
    """Keep the nodes that differ from their parents."""
    parents = ((node, node.rpartition(" > ")[0]) for node in nodes)
    return {n: n in applies for n, up in parents if (n in applies) != (not up or up in applies)}


def _learnt(schema: Schema, rows: LabelCounts, child: Attribute) -> Iterator[tuple[float, Scope]]:
    """Yield a scope, with its evidence, for each earlier attribute that can serve as a category."""
    for parent in schema.attributes[: schema.attributes.index(child)]:
        if parent.is_open or (parent.is_set and not parent.is_path):
            continue
        filled = [(any(labels[parent.name]), n) for labels, n in rows if any(labels[child.name])]
        if sum(n for has, n in filled if has) < MIN_CATEGORISED * sum(n for _, n in filled):
            continue
        counts = _counts(schema, rows, parent, child.name, with_ancestors=parent.is_path)
        levels: dict[int, dict[str, tuple[int, int]]] = {}
        for node, count in counts.items():
            levels.setdefault(len(path_nodes(node)) if parent.is_path else 1, {})[node] = count
        found = [each for each in map(_never_filled, levels.values()) if each[0] >= MIN_EVIDENCE]
        if without := sorted(node for _, nodes in found for node in nodes):
            evidence = max(evidence for evidence, _ in found)
            yield evidence, Scope(parent.name, child.name, dict.fromkeys(without, False))


def _counts(
    schema: Schema, rows: LabelCounts, parent: Attribute, child: str, with_ancestors: bool
) -> Counts:
    """Count only the products that someone has worked on: a category's may all be waiting."""
    products, filled = Counter[str](), Counter[str]()
    others = [name for name in schema.names if name != parent.name]
    for labels, count in rows:
        if len(others) == 1 or any(labels[name] for name in others):
            values = schema.spellings(parent.name, labels[parent.name])
            nodes = {n for v in values for n in (path_nodes(v) if with_ancestors else [v]) if n}
            products.update(dict.fromkeys(nodes, count))
            filled.update(dict.fromkeys(nodes, count * any(labels[child])))
    return {node: (count, filled[node]) for node, count in products.items()}


def _never_filled(counts: Counts) -> tuple[float, list[str]]:
    """Return the evidence that the categories with no value cannot have one, and the clear ones."""
    products, filled = np.array(list(counts.values())).T
    has = filled > 0
    if has.all() or not has.any():
        return 0.0, []
    hits, misses = filled.sum(), (products - filled)[has].sum()
    by_chance = betaln(1 + hits, 1 + products.sum() - hits)
    by_category = betaln(1 + hits, 1 + misses) + betaln(1 + has.sum(), 1 + (~has).sum())
    surprise = betaln(1 + hits, 1 + misses) - betaln(1 + hits, 1 + misses + products)
    clear = ~has & (surprise >= MIN_SURPRISE)
    return by_category - by_chance, [n for n, flag in zip(counts, clear, strict=True) if flag]
