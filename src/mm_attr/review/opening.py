"""Reading a fill's files into a board."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mm_attr.attributes.predicting.run import PredictionRun
from mm_attr.catalogue.formats import FORMATS
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.reader import Catalogue
from mm_attr.errors import InputError
from mm_attr.review.board import Board, Cell, Guess
from mm_attr.review.file import REVIEW_SUFFIX, Line, review_stem, reviewed_lines
from mm_attr.review.history import History
from mm_attr.review.placing import Identity, Places, loose
from mm_attr.review.values import Values


@dataclass
class Opened:
    """`is_whole` says that the review file still has a line for each blank that applies."""

    source: Catalogue
    places: Places
    board: Board
    is_whole: bool

    def __post_init__(self) -> None:
        self.keys = list(map(self.places.key, range(len(self.board.products))))
        self.rows = {key: row for row, key in enumerate(self.keys)}
        self.columns = {loose(name): column for column, name in enumerate(self.board.names)}

    def cell(self, row: int | None, attribute: str) -> Cell | None:
        column = self.columns.get(loose(attribute))
        return None if row is None or column is None else (row, column)


def filled_catalogue(review: Path) -> Path:
    if not review.name.endswith(REVIEW_SUFFIX):
        raise InputError(f"Give the review file that fill wrote, such as filled{REVIEW_SUFFIX}.")
    next(reviewed_lines(review), None)  # a fault in this file is the first to report
    stem = review_stem(review).name
    suffixes = [suffix for each in FORMATS for suffix in each.suffixes]
    names = {stem + suffix + gz for suffix in suffixes for gz in ("", ".gz")}
    found = [file for file in review.parent.iterdir() if file.name.lower() in map(str.lower, names)]
    if len(found) != 1:
        raise InputError(
            f"Keep exactly one filled catalogue, such as {stem}.csv, beside {review}. "
            f"There are {len(found)}."
        )
    return found[0]


def open_review(review: Path, filled: Path, run: PredictionRun, layout: Layout) -> Opened:
    lines = list(reviewed_lines(review))
    source, places, rows = _read(filled, layout, run, lines)
    # Format 1 knew fewer shops, and took more tables for WooCommerce. Its ids may be theirs.
    for shop in ("none", "woocommerce") if run.layout.is_first_format and not layout.shop else ():
        if lines and not rows:
            with suppress(InputError):
                source, places, rows = _read(filled, replace(layout, shop=shop), run, lines)
    if lines and not rows:
        raise InputError(f"No product of {filled} is in {review}. Check --id.")

    schema, labels = run.predictor.schema, source.labels
    history = History(review_stem(review), places, schema.path_name, labels.sets)
    written = {(row, schema.names.index(name)) for row, name in history.guesses()}
    values = [Values(name, schema, labels) for name in schema.names]
    opened = Opened(source, places, Board(places.products, values, written), True)
    board, placed = opened.board, 0
    for line in lines:
        if cell := opened.cell(rows.get(line.product), line.attribute):
            placed += 1
            if cell in written or board.names[cell[1]] in board.products[cell[0]].blanks:
                board.set_guess(cell, Guess(line.options, quote=line.quote))
                board.problems[cell[0]] = line.problem.partition("Left for review")[0].strip()
    for key, name, value, confidence in history.record.settled():
        if (cell := opened.cell(opened.rows.get(key), name)) and cell in board.guesses:
            board.set_guess(cell, Guess([(value, confidence)], is_sure=True))
    known = {name for _, name in history.record.products()}
    with_blanks = {name for name, p in zip(places.names, places.products, strict=True) if p.blanks}
    has_new = bool(known and with_blanks - known)
    opened.is_whole = not has_new and placed >= (history.record.review_lines() or len(lines))
    return opened


def _read(
    filled: Path, layout: Layout, run: PredictionRun, lines: list[Line]
) -> tuple[Catalogue, Places, dict[Identity, int]]:
    source = Catalogue(filled, layout, run.layout)
    places = Places.of(source)
    return source, places, places.find_all(line.product for line in lines)
