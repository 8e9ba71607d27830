"""Writing a reviewed catalogue."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from mm_attr.catalogue.formats import check_format
from mm_attr.catalogue.reader import Catalogue
from mm_attr.hub.outputs import Output, claimed
from mm_attr.review.board import Board, State
from mm_attr.review.file import REVIEW_SUFFIX, beside

Location = str | os.PathLike[str]
Texts = dict[int, dict[str, str]]  # by product, then by attribute


def reviewed_name(filled: Path) -> Path:
    stem = beside(filled, ".reviewed")
    return Path(f"{stem}{filled.name[len(stem.stem) :]}")


def merged_texts(board: Board, source: Catalogue) -> tuple[Texts, Texts]:
    """Return the cells that change, and those that stay as a fill wrote them."""
    changed: Texts = {}
    kept: Texts = {}
    for cell in {*board.cells_in(State.DECIDED, State.SURE), *board.written}:
        row, name, state = cell[0], board.names[cell[1]], board.states[cell]
        # What a fill wrote and a person ruled out is taken away, even with nothing in its place.
        value = board.value(cell) if state not in (State.OPEN, State.SKIPPED) else ""
        text = value and source.labels.written(name, value)
        if board.values[cell[1]].same(value, board.in_file(cell)):
            if text and cell in board.written:
                kept.setdefault(row, {})[name] = text
        elif text or not value:
            changed.setdefault(row, {})[name] = text
    return changed, kept


def write_merged(
    source: Catalogue,
    changed: Texts,
    kept: Texts,
    out: Location,
    changes: Location | None,
    overwrite: bool,
) -> None:
    def by_row(*parts: Texts) -> Iterator[dict[str, str]]:
        for number, _ in source.numbered_rows():
            found = (part.get(number - 1, {}) for part in parts) if number else ()
            yield {name: text for texts in found for name, text in texts.items()}

    filled, merged = source.table.path, Output(out, "reviewed catalogue", overwrite)
    importable = Output(changes, "changes file", overwrite) if changes else None
    inputs = filled, beside(filled, REVIEW_SUFFIX), source.layout.taxonomy
    with claimed([merged, importable], *inputs), ExitStack() as whole:
        check_format(filled, merged.path)
        if importable:
            source.check_changes(importable.path)
        source.write(whole.enter_context(merged.writing()), list(by_row(changed)))
        if importable:
            cells = list(by_row(kept, changed))
            source.write_changes(whole.enter_context(importable.writing()), cells)
