"""Where a row says that its product's photos are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mm_attr.catalogue.cells import first_photo, split_photos
from mm_attr.catalogue.photos.locations import is_url
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.fields import Row


@dataclass
class PhotoColumns:
    """`pattern` is one column's index, or the parts of a path: text, and the indices of cells."""

    shop: Shop
    pattern: list[str | int]
    root: Path

    def in_row(self, row: Row) -> Iterator[str]:
        if len(self.pattern) == 1 and isinstance(column := self.pattern[0], int):
            return self._located(split_photos(row[column].strip()))
        parts = [
            first_photo(row[p].strip()) if isinstance(p, int) else p
            for p in self.pattern
            if p != ""
        ]
        return self._located(["".join(parts)] if parts and all(parts) else [])

    def all(self, row: Row) -> Iterator[str]:
        """Yield the main photo first. A shop's others count unless another column was named."""
        yield from self.in_row(row)
        if self.pattern == [self.shop.find(*self.shop.columns.get("image", ()))]:
            for cell in self.shop.more_photos(row):
                yield from self._located(split_photos(cell.strip()))

    def _located(self, photos: Iterable[str]) -> Iterator[str]:
        return filter(
            None, (p if is_url(p) else self.shop.photo_file(self.root, p) for p in photos)
        )
