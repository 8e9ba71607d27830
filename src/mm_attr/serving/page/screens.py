"""A review's cells, as its templates show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from mm_attr.attributes.decoding.marginals import Scored
from mm_attr.metrics.chains import wilson_interval
from mm_attr.review.asking import View
from mm_attr.review.board import Cell, State
from mm_attr.review.placing import title_of
from mm_attr.review.workbench import Workbench
from mm_attr.schema.product import TEXT_SEPARATOR

OFFERED = 6
UNCONFIRMED = (State.OPEN, State.SKIPPED, State.WRITTEN, State.SURE)


@dataclass
class ShownProduct:
    key: str
    id: str
    title: str
    details: str
    has_photo: bool
    problem: str
    facts: dict[str, str]


@dataclass
class ShownCell:
    """Accepting the screen confirms a cell that `is_asked`. Others are saved only if changed."""

    product: ShownProduct
    attribute: str
    state: str
    value: str
    confidence: float | None
    others: Scored
    quote: str
    seen: int
    is_asked: bool
    is_path: bool
    members: list[str] | None


def _product(bench: Workbench, row: int, shown: Sequence[Cell]) -> ShownProduct:
    board = bench.session.board
    product = board.products[row]
    facts = {
        board.names[cell[1]]: board.value(cell)
        for cell in board.cells_of(row)
        if board.states[cell] in (State.GIVEN, State.DECIDED) and cell not in shown
    }
    return ShownProduct(
        bench.session.opened.keys[row],
        product.id,
        title_of(product.text),
        product.text.partition(TEXT_SEPARATOR)[2],
        bool(bench.photo(row)),
        board.problems.get(row, ""),
        {name: value for name, value in facts.items() if value},
    )


def shown_cells(bench: Workbench, cells: Sequence[Cell], view: View) -> list[list[ShownCell]]:
    """Group the cells by their suggestion for the grid, and otherwise by product."""
    board, shown = bench.session.board, []
    products = {row: _product(bench, row, cells) for row, _ in cells}
    for cell in cells:
        state, value, values = State(board.states[cell]), board.value(cell), board.values[cell[1]]
        options, guess = board.options(cell), board.guesses.get(cell)
        shown.append(
            ShownCell(
                products[cell[0]],
                values.name,
                state.name.lower(),
                value,
                dict(options).get(value) if state in UNCONFIRMED else None,
                [option for option in options if option[0] != value][:OFFERED],
                guess.quote if guess else "",
                int(board.answered[cell]),
                state in UNCONFIRMED and view.status != "all",
                values.attribute.is_path,
                values.members(value) if values.is_set else None,
            )
        )
    by_value = view.mode == "grid"
    groups = groupby(shown, lambda c: (c.attribute, c.value) if by_value else c.product.key)
    return [list(group) for _, group in groups]


def progress(bench: Workbench) -> dict[str, Any]:
    counts, (checked, right) = bench.session.board.counts(), bench.session.ledger.spot_check()
    return {
        "counts": {state.name.lower(): count for state, count in counts.items()},
        "check": (right, checked, *wilson_interval(right / checked, checked)) if checked else None,
        "is_learning": bench.learning.is_busy,
        "failure": bench.learning.failure,
    }
