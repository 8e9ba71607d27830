"""Which cells to show a reviewer next."""

import time
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mm_attr.review.board import Board, Cell, State
from mm_attr.schema.values import PATH_SEPARATOR, fold

SCREEN, FIRST_SCREEN, PRODUCT_SCREEN = 40, 20, 12
LEASE_SECONDS = 600
RANDOM_SHARE = 0.75  # so that the held-out cells are like the others, and not only the hard ones
MIN_GROUP, LABELS_PER_COMPANION, LABELS_PER_SEAT = 2, 20, 12
MAX_CATEGORIES = 60
STATUSES = {
    "open": (State.OPEN,),
    "skipped": (State.SKIPPED,),
    "check": (State.WRITTEN, State.SURE),
    "written": (State.WRITTEN, State.SURE),
    "decided": (State.DECIDED,),
    "given": (State.GIVEN,),
    "all": tuple(State),
}

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class View:
    """What a reviewer has asked to see. A product's category is its first attribute."""

    mode: Literal["grid", "product", "cell"] = "grid"
    status: Literal["open", "skipped", "check", "written", "decided", "given", "all"] = "open"
    attribute: str = ""
    category: str = ""
    search: str = ""
    page: int = 0


@dataclass
class Screen:
    """`matching` counts all of the view's cells. `has_more` says that a later page has some."""

    cells: list[Cell]
    matching: int
    has_more: bool = False


class Asker:
    def __init__(self, board: Board) -> None:
        self.board = board
        self._draws = np.random.default_rng(0).random((2, *board.states.shape), dtype=np.float32)
        self._leases: dict[str, tuple[float, list[Cell]]] = {}
        self._again: dict[str, list[Cell]] = {}
        self._found = lru_cache(maxsize=32)(self._find)
        self._searched = [fold(f"{product.id} {product.text}") for product in board.products]

    def _find(self, search: str) -> Mask:
        found = np.ones(len(self._searched), dtype=bool)
        for word in fold(search).split():
            found &= [word in text for text in self._searched]
        return found

    def categories(self) -> list[tuple[str, int]]:
        """Those with the most cells left, and how many."""
        board = self.board
        left = np.bincount(board.value_ids[:, 0], (board.states == State.OPEN).sum(axis=1))
        most = np.argsort(-left, kind="stable")[:MAX_CATEGORIES]
        return sorted((board.texts[i], int(left[i])) for i in most if i and left[i])

    def _matching(self, view: View) -> Mask:
        board = self.board
        mask = np.isin(board.states, STATUSES[view.status])
        if view.status == "check":  # a filter would make it no sample of the file
            return mask
        if view.attribute:
            mask &= [name == view.attribute for name in board.names]
        if view.category:
            within = view.category + PATH_SEPARATOR
            fits = np.array([f"{text}{PATH_SEPARATOR}".startswith(within) for text in board.texts])
            mask &= fits[board.value_ids[:, :1]]
        return mask & self._found(view.search)[:, None] if view.search else mask

    def offer_again(self, reviewer: str, cells: list[Cell]) -> None:
        """After an undo, the next screen is the one that was undone."""
        self._again[reviewer] = cells

    def screen(self, reviewer: str, view: View) -> Screen:
        """Open cells are the reviewer's alone for some minutes, or until their next screen."""
        mask, now = self._matching(view), time.monotonic()
        matching = int(mask.sum())
        self._leases = {
            who: lease for who, lease in self._leases.items() if who != reviewer and lease[0] > now
        }
        if view.status not in ("open", "check"):
            return self._page(mask, view, matching)
        for _, cells in self._leases.values():
            for cell in cells:
                mask[cell[0] if view.mode == "product" else cell] = False
        again = [cell for cell in self._again.pop(reviewer, []) if mask[cell]]
        choose = self._sample if view.status == "check" else self._wanted
        cells = again[: 1 if view.mode == "cell" else None] or choose(mask, view)
        self._leases[reviewer] = now + LEASE_SECONDS, cells
        return Screen(cells, matching)

    def _page(self, mask: Mask, view: View, matching: int) -> Screen:
        """The latest decisions come first, and other cells by their values."""
        board, (rows, columns) = self.board, mask.nonzero()
        if view.status == "decided":
            order = np.argsort(-board.answered[rows, columns], kind="stable")
        elif view.mode == "grid":
            order = np.lexsort((board.value_ids[rows, columns], columns))
        else:
            order = np.arange(len(rows))
        if view.mode == "product":
            order = order[np.sort(np.unique(rows[order], return_index=True)[1])]
        size, page = _size(view), max(0, view.page)
        shown, rest = order[page * size :][:size], order[(page + 1) * size :]
        cells = _cells(rows[shown], columns[shown])
        if view.mode == "product":
            cells = [cell for row, _ in cells for cell in board.cells_of(row) if mask[cell]]
        return Screen(cells, matching, bool(len(rest)))

    def _sample(self, mask: Mask, view: View) -> list[Cell]:
        rows, columns = mask.nonzero()
        shown = np.argsort(self._draws[1][rows, columns])[: 1 if view.mode == "cell" else SCREEN]
        cells = _cells(rows[shown], columns[shown])
        by_value = sorted(cells, key=lambda cell: (cell[1], self.board.value(cell)))
        return by_value if view.mode == "grid" else sorted(cells)

    def _worth(self) -> NDArray[np.float32]:
        """A label teaches most where the model doubts, and where no labelled product is near."""
        board = self.board
        worth = (2 - board.confidences - board.familiarities) / 2
        return np.where(self._draws[0] < RANDOM_SHARE, self._draws[1], worth)

    def _wanted(self, mask: Mask, view: View) -> list[Cell]:
        board, worth = self.board, np.where(mask, self._worth(), 0)
        if not mask.any():
            return []
        if view.mode != "grid":
            rows = mask.any(axis=1).nonzero()[0]
            # One cell at a time, a product is finished before the next is begun.
            begun = board.answered[rows].max(axis=1) * (view.mode == "cell")
            rows = rows[np.lexsort((-worth[rows].sum(axis=1), -begun))][: _size(view)]
            cells = _cells(*mask[rows].nonzero())
            return [(int(rows[row]), column) for row, column in cells][
                : 1 if view.mode == "cell" else None
            ]

        # While an attribute has few labels it gets a share of a screen, as each teaches much.
        labels, left = board.label_counts(), mask.sum(0)
        size, cells = int(np.clip(labels.sum(), FIRST_SCREEN, SCREEN)), []
        for column in np.argsort(-left / (1 + labels + left), kind="stable").tolist():
            rows = mask[:, column].nonzero()[0]
            share = max(-(-size // int(np.count_nonzero(left))), labels[column] // LABELS_PER_SEAT)
            if (room := min(share, size - len(cells))) and len(rows):
                groups, confidences = board.value_ids[:, column], board.confidences[:, column]
                rows = _grouped(rows, groups[rows], worth[rows, column], room, labels[column])
                rows = rows[np.lexsort((-confidences[rows], groups[rows]))]
                cells += [(row, column) for row in rows.tolist()]
        return cells


def _grouped(
    rows: NDArray[np.intp],
    groups: NDArray[np.int32],
    worth: NDArray[np.float32],
    size: int,
    labels: int,
) -> NDArray[np.intp]:
    """Each of the worthiest cells brings others of its suggestion: one at first, and later many.

    A suggestion is thus drawn about as often as it is made, which keeps the labels a fair sample.
    """
    most = max(MIN_GROUP, labels // LABELS_PER_COMPANION)
    # By group, then by worth, which is at most 1
    order = np.argsort(groups - worth / np.float64(2))
    rows, groups, worth = rows[order], groups[order], worth[order]
    starts = np.searchsorted(groups, groups)
    leaders = starts + (np.arange(len(rows)) - starts) // most
    ranks = worth[leaders]
    (first,) = (ranks >= np.sort(ranks)[-size:][0]).nonzero()
    return rows[first[np.argsort(-ranks[first], kind="stable")[:size]]]


def _size(view: View) -> int:
    return {"grid": SCREEN, "product": PRODUCT_SCREEN, "cell": 1}[view.mode]


def _cells(rows: NDArray[np.intp], columns: NDArray[np.intp]) -> list[Cell]:
    return list(zip(rows.tolist(), columns.tolist(), strict=True))
