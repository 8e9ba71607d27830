"""Categories that an export gives only in another maker's taxonomy.

Shopify's export has a column for Google's category beside its own, and many shops fill just one.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from mm_attr.catalogue.taxonomies.source import TaxonomySource
from mm_attr.schema.values import PATH_SEPARATOR, fold

MIN_AGREEMENT = 0.8


def implied_paths(
    products: Iterable[tuple[str, Sequence[str]]],
    taxonomy: TaxonomySource,
    maker: str,
    max_depth: int | None,
) -> dict[str, str]:
    """Return the path for each folded cell of the other column, or none if it cannot be trusted.

    Each product is that cell, and its own paths, which it has none of if its category is blank.
    """
    pairs = Counter((fold(cell), paths[0] if paths else "") for cell, paths in products if cell)
    if all(own for _, own in pairs):
        return {}  # with nothing to gain, nothing is downloaded
    nodes = {cell: taxonomy.equivalent(cell, maker) for cell, _ in pairs}
    # A top category alone is a shop's default for the channel, and says nothing of the product.
    implied = {c: PATH_SEPARATOR.join(n[:max_depth]) for c, n in nodes.items() if n and len(n) > 1}
    agrees: Counter[bool] = Counter()
    for (cell, own), count in pairs.items():
        if own and cell in implied:
            agrees[own == implied[cell]] += count
    return implied if agrees[True] >= MIN_AGREEMENT * agrees.total() else {}
