"""Working through more products than memory holds."""

from collections.abc import Iterable, Iterator
from itertools import islice


def in_chunks[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
