"""Finding a catalogue's values, and which of its attributes nest."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import combinations, pairwise

from datasets import Dataset

from mm_attr.attributes.training.scopes import infer_scopes
from mm_attr.catalogue.dataset import LabelCounts, count_labels, label_names
from mm_attr.catalogue.suggestions import looks_like_free_text
from mm_attr.catalogue.value_lists import ValueList, ValueLists
from mm_attr.errors import InputError
from mm_attr.schema.chain import Attribute, Nesting, Schema
from mm_attr.schema.values import (
    NO_VALUE,
    PATH_SEPARATOR,
    Cell,
    accepted_values,
    check_depth,
    path_nodes,
    split_path,
    value_key,
)

logger = logging.getLogger(__name__)

MIN_LABELS, MAX_VALUES = 10, 20_000
MIN_PURITY = 0.97
MIN_EVIDENCE_ROWS = 30
# A nearly constant attribute looks like everyone's parent, so knowing the child must also remove
# most of the errors of guessing the commonest parent.
MAX_ERROR_RATIO = 0.1
# A second parent rarer than either of these is taken for a labelling mistake.
MIN_PAIR_ROWS, MIN_PAIR_SHARE = 3, 0.01
LIKELY_PLACEHOLDERS = {"na", "n/a", "nan", "none", "null", "unknown", "tbd", "-", "?"}

ParentCounts = dict[str, Counter[str]]


def infer_schema(
    products: Dataset,
    nest: Sequence[Sequence[str]] = (),
    lists: ValueLists | None = None,
    sets: Collection[str] = (),
) -> Schema:
    """Build the schema of labelled `products`: the path first, then the attributes in order.

    Each entry of `nest` lists attributes from coarse to fine. With none, nestings are inferred.
    `lists`, even if empty, is for the matcher: a listed attribute takes those values, and one
    label is enough for the rest. Without it, each whole set is a value.
    """
    attributes, path = label_names(products)
    counted = count_labels(products)
    found = [_attribute(n, n == path, counted, lists) for n in [*filter(None, [path]), *attributes]]
    found = [replace(each, is_set=each.name in sets) for each in found]
    spelt = Schema(found)
    scopes = infer_scopes(spelt, counted, lists or {}, attributes)
    rows = [
        ({n: _known(spelt, n, labels[n]) for n in attributes}, count) for labels, count in counted
    ]
    parents = _declared_parents(nest, attributes) if nest else _inferred_parents(found, rows)
    if nested_sets := set(sets) & {*parents, *parents.values()}:
        raise InputError(
            f"{min(nested_sets)!r} holds sets, which cannot nest. Leave it out of --nest."
        )
    for index, each in enumerate(found):
        if each.is_set and not each.is_path and lists is None:
            whole = {
                text for labels, _ in rows for text in spelt.answers(each.name, labels[each.name])
            }
            found[index] = replace(each, values=sorted(whole))
    nestings = []
    for child, parent in parents.items():
        counts = _count_parents(rows, parent, child)
        nestings.append(Nesting(parent, child, _usual_pairs(counts)))
        strays = sum(map(len, counts.values())) - len(nestings[-1].pairs)
        logger.info(
            "%s nests under %s (%s); %d stray pairs will not be written.",
            *(child, parent, "declared" if nest else "inferred", strays),
        )
    return Schema(found, nestings, scopes)


def with_open_attributes(
    chain: Schema,
    products: Dataset,
    alone: Collection[str],
    shared: Collection[str],
    sets: Collection[str],
) -> Schema:
    """Open the chain's `shared` attributes, and add those that are only copied."""
    attributes, path = label_names(products)
    counted, found = count_labels(products), {}
    for name in chain.names:
        found[name] = replace(chain[name], is_open=name in shared)
    for name in alone:
        cells = Counter(dict(_count_cells(name, counted).most_common(MAX_VALUES)))
        values = sorted(_commonest_spellings(cells, False).values())
        found[name] = Attribute(name, values, is_set=name in sets, is_open=True)
    scopes = infer_scopes(Schema(list(found.values())), counted, {}, alone) if counted else []
    ordered = [found[name] for name in [*filter(None, [path]), *attributes]]
    return Schema(ordered, chain.nestings, [*chain.scopes, *scopes])


def _known(schema: Schema, name: str, cell: Cell) -> list[str]:
    return [value for value in schema.spellings(name, cell) if schema.knows(name, value)]


def _count_cells(name: str, rows: LabelCounts) -> Counter[str]:
    cells: Counter[str] = Counter()
    for labels, count in rows:
        cells.update(dict.fromkeys(accepted_values(labels[name]), count))
    return cells


def _commonest_spellings(cells: Counter[str], is_path: bool) -> dict[str, str]:
    """Return each value, or each node's last level, by its key."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for value, count in cells.items():
        if is_path:
            check_depth(split_path(value))
        for node in path_nodes(value) if is_path else [value]:
            spellings[value_key(node, is_path)][split_path(node)[-1] if is_path else node] += count
    return {key: max(sorted(found), key=found.__getitem__) for key, found in spellings.items()}


def _attribute(name: str, is_path: bool, rows: LabelCounts, lists: ValueLists | None) -> Attribute:
    """Collect a column's values, each in its commonest spelling."""
    cells = _count_cells(name, rows)
    if lists and name in lists:
        cells = _with_listed(name, is_path, cells, lists[name])
    elif lists is None or any(cells):
        _check_learnable(name, is_path, cells, MIN_LABELS if lists is None else 1)
    else:
        option = "--taxonomy" if is_path else "--values"
        raise InputError(
            f"{name!r} has no labels. List what it may hold with {option} FILE, "
            "or label a few products."
        )
    commonest = _commonest_spellings(cells, is_path)
    if len(commonest) > MAX_VALUES:
        raise InputError(f"{name!r} has {len(commonest):,} values. The limit is {MAX_VALUES:,}.")
    for key in LIKELY_PLACEHOLDERS & commonest.keys() if name not in (lists or ()) else ():
        logger.warning(
            "%r is learnt as a value of %s. If it means blank, pass --blank %r.",
            *(commonest[key], name, commonest[key]),
        )
    values: Iterable[str] = commonest.values()
    if is_path:
        parts = (map(commonest.__getitem__, path_nodes(key)) for key in commonest)
        values = map(PATH_SEPARATOR.join, parts)
    return Attribute(name, sorted(values), is_path)


def _with_listed(name: str, is_path: bool, cells: Counter[str], listed: ValueList) -> Counter[str]:
    """Add the listed values, counted so that the catalogue's own spelling of one wins."""
    if listed.is_closed and cells:
        nodes = listed.meanings.keys() | {
            n for v in listed.meanings if is_path for n in path_nodes(v)
        }
        keys = {value_key(node, is_path) for node in nodes}
        if strays := sorted(v for v in cells if v and value_key(v, is_path) not in keys):
            logger.warning(
                "%s has %d unlisted values, such as %r. They are kept, and never written.",
                *(name, len(strays), strays[0]),
            )
            cells = Counter({value: count for value, count in cells.items() if value not in strays})
    return (
        Counter(dict.fromkeys(listed.meanings, 0) | cells)
        if listed.lists_unseen or not cells
        else cells
    )


def _check_learnable(name: str, is_path: bool, cells: Counter[str], least: int) -> None:
    if cells.total() < least or not any(cells):
        raise InputError(
            f"{name!r} has {cells.total() - cells[NO_VALUE]} labels to learn from. "
            f"Label at least {MIN_LABELS} rows, leave that column out, or use --preset few-shot."
        )
    if looks_like_free_text(cells):
        cure = "Cut its paths with --max-depth." if is_path else "It can be an input, with --text."
        raise InputError(
            f"{name!r} looks like free text: {len(cells):,} different values in "
            f"{cells.total():,} cells. {cure}"
        )


def _declared_parents(nest: Sequence[Sequence[str]], attributes: Sequence[str]) -> dict[str, str]:
    parents: dict[str, str] = {}
    for names in nest:
        if len(names) < 2 or not set(names) <= set(attributes):
            raise InputError(f"--nest takes two or more of: {', '.join(attributes)}.")
        for parent, child in pairwise(names):
            root = parent
            while root in parents:
                root = parents[root]
            if child in parents or root == child:
                raise InputError(f"--nest gives {child!r} two parents, or nests it under itself.")
            parents[child] = parent
    return parents


def _inferred_parents(attributes: list[Attribute], rows: LabelCounts) -> dict[str, str]:
    sizes = {a.name: len(a.values) for a in attributes if not (a.is_path or a.is_set)}
    coarse_to_fine = sorted(sizes, key=sizes.__getitem__)
    # Later entries win, which leaves each child with its finest parent.
    return {
        child: parent
        for parent, child in combinations(coarse_to_fine, 2)
        if _nests(_count_parents(rows, parent, child))
    }


def _count_parents(rows: LabelCounts, parent: str, child: str) -> ParentCounts:
    counts: ParentCounts = defaultdict(Counter)
    for labels, count in rows:
        if len(labels[parent]) == len(labels[child]) == 1:
            counts[labels[child][0]][labels[parent][0]] += count
    return counts


def _nests(counts: ParentCounts) -> bool:
    # A value's first row always agrees with itself, so it is no evidence.
    evidence = sum(parents.total() - 1 for parents in counts.values())
    if evidence < MIN_EVIDENCE_ROWS:
        return False
    purity = sum(max(parents.values()) - 1 for parents in counts.values()) / evidence
    overall: Counter[str] = sum(counts.values(), Counter())
    guessing_error = 1 - max(overall.values()) / overall.total()
    return purity >= MIN_PURITY and 1 - purity < MAX_ERROR_RATIO * guessing_error


def _usual_pairs(counts: ParentCounts) -> list[list[str]]:
    return sorted(
        [parent, child]
        for child, parents in counts.items()
        for parent, rows in parents.items()
        if rows == max(parents.values())
        or (rows >= MIN_PAIR_ROWS and rows >= MIN_PAIR_SHARE * parents.total())
    )
