"""Counting what goes wrong with single products, without ending the run."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

logger = logging.getLogger(__name__)

SHOWN_PER_KIND = 3
UNUSABLE_PHOTO = "unusable photo"


@dataclass
class Problems:
    """Logs the first few problems of each kind, and counts them all."""

    counts: Counter[str] = field(default_factory=Counter)
    quiet: bool = False

    def add(self, kind: str, message: str) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= SHOWN_PER_KIND and not self.quiet:
            logger.warning("%s", message)

    def add_all(self, product_id: str | None, problems: Mapping[str, str]) -> None:
        for kind, message in problems.items():
            self.add(kind, f"Product {product_id}: {message}")

    def without_errors(self, photos: Iterable[Any]) -> list[Any]:
        """Count each error among loaded photos, and put None in its place."""
        photos = list(photos)
        for index, photo in enumerate(photos):
            if isinstance(photo, Exception):
                self.add(UNUSABLE_PHOTO, str(photo))
                photos[index] = None
        return photos

    def log_totals(self) -> None:
        if self.counts and not self.quiet:
            logger.warning("Problems: %s.", self)

    def __str__(self) -> str:
        return ", ".join(f"{kind}: {count:,}" for kind, count in self.counts.items()) or "none"
