"""Filling a catalogue's blank attribute cells."""

import os
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mm_attr.data.catalogue import Catalogue
from mm_attr.data.layout import Layout
from mm_attr.data.photo_supply import SAMPLE_SIZE, check_photos
from mm_attr.data.table import OTHER_FORMATS, is_empty
from mm_attr.errors import InputError
from mm_attr.jobs.prediction import ModelSource, PredictionRun
from mm_attr.problems import Problems


@dataclass
class FillSummary:
    products: int
    filled_cells: int
    blank_cells_left: int
    problems: Problems

    def __str__(self) -> str:
        return (
            f"{self.products:,} products: filled {self.filled_cells:,} cells, "
            f"left {self.blank_cells_left:,} blank. Problems: {self.problems}."
        )


def fill(
    catalogue: str | os.PathLike[str],
    model: ModelSource,
    out: str | os.PathLike[str],
    layout: Layout | None = None,
    *,
    inputs: str = "both",
) -> FillSummary:
    """Write `catalogue` to `out` with its blank attribute cells filled, and nothing else changed.

    The file is streamed, so its size does not matter. `layout` is only needed where the columns
    differ from those that the model was trained on.
    """
    out = Path(out)
    _check_output(Path(catalogue), out)
    run = PredictionRun.start(model, inputs)
    source = Catalogue(catalogue, layout or Layout(), run.layout)
    modified = source.table.path.stat().st_mtime_ns
    waiting, photos = _survey(source)
    if run.uses_photos:
        check_photos(photos)

    table = source.table
    added = [name for name, index in source.label_columns.items() if index is None]
    columns = source.label_columns | {name: len(table.header) + i for i, name in enumerate(added)}
    summary = FillSummary(0, 0, 0, run.problems)
    # A second reader runs one chunk ahead, so rows that need nothing are never held in memory.
    predictions = run.predict(_products_with_blanks(source), waiting)
    with table.rewrite(out, [*table.header, *added]) as write:
        for row in table.rows():
            if is_empty(row):
                write(row + [""] * len(added) if row else row)
                continue
            blanks = [name for name, value in source.labels(row).items() if value is None]
            values = next(predictions, {}) if blanks else {}
            filled = {columns[name]: value for name in blanks if (value := values.get(name))}
            write([filled.get(index, cell) for index, cell in enumerate(row + [""] * len(added))])
            summary.products += 1
            summary.filled_cells += len(filled)
            summary.blank_cells_left += len(blanks) - len(filled)
        predictions.close()
        if table.path.stat().st_mtime_ns != modified:
            raise InputError(f"{catalogue} changed while it was being filled. Run again.")
    return summary


def _check_output(catalogue: Path, out: Path) -> None:
    if out.exists() and catalogue.exists() and out.samefile(catalogue):
        raise InputError(f"--out is the catalogue itself. Give another name, to keep {catalogue}.")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"Cannot write {out}. Give --out a file name in a folder that exists.")
    if out.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"The filled catalogue is CSV. Give --out a .csv name, not {out.name}.")


def _products_with_blanks(source: Catalogue) -> Iterator[dict[str, Any]]:
    for number, row in source.numbered_rows():
        labels = source.labels(row)
        if None in labels.values():
            yield source.product(row, number) | {"known": labels}


def _survey(source: Catalogue) -> tuple[int, list[str]]:
    """Read the file once, so that a fault shows at once. Returns the work and a photo sample."""
    waiting = named = 0
    sample: list[str] = []
    generator = random.Random(0)
    for product in _products_with_blanks(source):
        waiting += 1
        if product["image"]:
            named += 1
            slot = len(sample) if named <= SAMPLE_SIZE else generator.randrange(named)
            if slot < SAMPLE_SIZE:
                sample[slot : slot + 1] = [product["image"]]
    return waiting, sample
