"""Finding a catalogue's values, and which of its attributes nest."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, pairwise

from datasets import Dataset

from mm_attr.data.products import LabelCounts, count_labels, label_names
from mm_attr.errors import InputError
from mm_attr.schema import Attribute, Nesting, Schema, accepted_values, path_nodes

logger = logging.getLogger(__name__)

MIN_PURITY = 0.97
MIN_EVIDENCE_ROWS = 30
# A nearly constant attribute looks like everyone's parent, so knowing the child must also remove
# most of the errors of guessing the commonest parent.
MAX_ERROR_RATIO = 0.1
# A second parent rarer than either of these is taken for a labelling mistake.
MIN_PAIR_ROWS, MIN_PAIR_SHARE = 3, 0.01
LIKELY_PLACEHOLDERS = {"na", "n/a", "nan", "none", "null", "unknown", "tbd", "-", "?"}

ParentCounts = dict[str, Counter[str]]


def infer_schema(products: Dataset, nest: Sequence[Sequence[str]] = ()) -> Schema:
    """Build the schema of labelled `products`: the path first, then the attributes in order.

    Each entry of `nest` lists attributes from coarse to fine. With none, nestings are inferred.
    """
    attributes, path = label_names(products)
    rows = count_labels(products)
    found = [Attribute(n, sorted({labels[n] for labels, _ in rows} - {None})) for n in attributes]
    if path:
        paths = {value for labels, _ in rows for value in accepted_values(labels[path])}
        nodes = {node for value in paths for node in path_nodes(value)}
        found.insert(0, Attribute(path, sorted(nodes), is_path=True))
    for attribute in found:
        if not any(attribute.values):
            raise InputError(
                f"No training row has a value for {attribute.name!r}. "
                "Label some rows, or leave that column out."
            )
        for value in attribute.values:
            if value.casefold() in LIKELY_PLACEHOLDERS:
                logger.warning(
                    "%r is learnt as a value of %s. If it means blank, pass --blank %r.",
                    *(value, attribute.name, value),
                )
    parents = _declared_parents(nest, attributes) if nest else _inferred_parents(found, rows)
    nestings = []
    for child, parent in parents.items():
        counts = _count_parents(rows, parent, child)
        nestings.append(Nesting(parent, child, _usual_pairs(counts)))
        strays = sum(map(len, counts.values())) - len(nestings[-1].pairs)
        logger.info(
            "%s nests under %s (%s); %d stray pairs will not be written.",
            *(child, parent, "declared" if nest else "inferred", strays),
        )
    return Schema(found, nestings)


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
    sizes = {a.name: len(a.values) for a in attributes if not a.is_path}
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
        if labels[parent] is not None and labels[child] is not None:
            counts[labels[child]][labels[parent]] += count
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
