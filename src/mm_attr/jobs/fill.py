"""Filling a catalogue's blank attribute cells."""

import os
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import Any

from datasets import Dataset

from mm_attr.data.catalogue import Catalogue, TableSource
from mm_attr.data.files import check_outputs, spreadsheet_safe_csv, written_whole
from mm_attr.data.layout import Layout
from mm_attr.data.photo_supply import SAMPLE_SIZE, check_photos
from mm_attr.data.tables import ParquetTable, table_format
from mm_attr.errors import InputError
from mm_attr.inference.calibration import DEFAULT_PRECISION, sure_choices
from mm_attr.inference.predictor import given_problems
from mm_attr.jobs.prediction import ModelSource, PredictionRun, check_precision
from mm_attr.jobs.report import Report
from mm_attr.jobs.review import REVIEW_COLUMNS, FillSummary, beside, review_line
from mm_attr.jobs.train import train
from mm_attr.schema import accepted_values
from mm_attr.training.recipe import Recipe


def fill(
    catalogue: TableSource,
    model: ModelSource | None,
    out: str | os.PathLike[str],
    layout: Layout | None = None,
    recipe: Recipe | None = None,
    *,
    inputs: str = "both",
    precision: float = DEFAULT_PRECISION,
    report: str | os.PathLike[str] | None = None,
) -> FillSummary:
    """Write `catalogue` to `out` with the blanks filled that are sure enough for `precision`.

    A review file goes beside `out`. With no `model`, one is trained on the catalogue's labelled
    cells, by `layout` and `recipe`, and kept beside `out` too.
    """
    out, layout = Path(out), layout or Layout()
    review = beside(out, ".review.csv")
    check_precision(precision)
    check_outputs([out, review, *([Path(report)] if report else [])], catalogue)
    _check_format(catalogue, out)
    if model is None:
        model = beside(out, ".model")
        train(catalogue, model, layout, replace(recipe or Recipe(), inputs=inputs))
    elif recipe not in (None, Recipe()) or layout.targets:
        raise InputError(
            "A trained model has its attributes and settings. Leave those options out."
        )

    run = PredictionRun.start(model, inputs)
    if precision and not run.predictor.calibration:
        raise InputError(
            "This model has no calibration, which `mm-attr train` adds at the end of a run. "
            "Pass --precision 0 to write every value."
        )
    source, version = Catalogue(catalogue, layout, run.layout), _version(catalogue)
    summary = FillSummary(review, precision, run.problems)
    filling = _Filling(source, run, summary, Report(run) if report else None)
    waiting = filling.survey()
    with spreadsheet_safe_csv(review, REVIEW_COLUMNS) as write, written_whole(out) as partial:
        try:
            source.table.write(partial, filling.added, filling.changes(waiting, write))
        except UnicodeEncodeError as error:
            raise InputError(
                f"A filled value cannot be written in {layout.encoding}. Save the file as UTF-8."
            ) from error
        if _version(catalogue) != version:
            raise InputError(f"{catalogue} changed while it was being filled. Run again.")
    summary.explain_unfilled(run.predictor.calibration)
    if filling.report and report:
        filling.report.write(Path(report), summary)
    return summary


def _check_format(catalogue: TableSource, out: Path) -> None:
    wanted = ParquetTable if isinstance(catalogue, Dataset) else table_format(Path(catalogue))
    if table_format(out) is not wanted:
        raise InputError(f"The output keeps the input's format. End --out in {wanted.suffixes[0]}.")


def _version(catalogue: TableSource) -> int | None:
    return None if isinstance(catalogue, Dataset) else os.stat(catalogue).st_mtime_ns


@dataclass
class _Filling:
    source: Catalogue
    run: PredictionRun
    summary: FillSummary
    report: Report | None

    @property
    def added(self) -> list[str]:
        return [name for name, index in self.source.labels.columns.items() if index is None]

    def _products_with_blanks(self) -> Iterator[dict[str, Any]]:
        for number, row in self.source.numbered_rows():
            if number and self.source.labels.blank_names(row):
                product = self.source.product(row, number)
                yield product | {"known": _known(product["labels"])}

    def survey(self) -> int:
        """Count the products to predict. Reading the file first shows any fault at once."""
        waiting = named = 0
        sample: list[str] = []
        generator = random.Random(0)
        for product in self._products_with_blanks():
            waiting += 1
            if product["image"]:
                named += 1
                slot = len(sample) if named <= SAMPLE_SIZE else generator.randrange(named)
                if slot < SAMPLE_SIZE:
                    sample[slot : slot + 1] = [product["image"]]
        if self.run.uses_photos:
            check_photos(sample)
        return waiting

    def changes(self, waiting: int, review: Callable[..., None]) -> Iterator[dict[int, str]]:
        """Yield each row's filled cells, and write its review lines."""
        source, summary, predictor = self.source, self.summary, self.run.predictor
        width = len(source.table.header)
        columns = source.labels.columns | {n: width + i for i, n in enumerate(self.added)}
        # A second reader runs one chunk ahead, so rows that need nothing are never held in memory.
        products, ahead = tee(self._products_with_blanks())
        results = zip(products, self.run.predict(ahead, waiting), strict=True)
        for number, row in source.numbered_rows():
            cells: dict[Any, str] = {}
            if number:
                summary.products += 1
                source.report_stray_path(row, number, summary.problems)
            if (
                number
                and (blanks := source.labels.blank_names(row))
                and (result := next(results, None))
            ):
                product, prediction = result
                sure = sure_choices(prediction, predictor.calibration, summary.precision)
                for name in blanks:
                    text = source.labels.written(name, sure[name][0]) if name in sure else ""
                    review(
                        review_line(product["id"], name, prediction, sure[name] if text else None)
                    )
                    summary.blank[name] += 1
                    if text:
                        cells[columns[name]] = text
                        summary.filled[name] += 1
                    elif self.report:
                        self.report.consider(product, prediction, name)
                summary.evidence[prediction.evidence] += 1
            elif number:
                known = _known(source.labels.read(row))
                self.run.note(
                    source.product_id(row, number), given_problems(predictor.schema, known)
                )
            yield cells


def _known(labels: dict[str, Any]) -> dict[str, str]:
    """Of several values in a cell, the first stands for them."""
    return {name: values[0] for name, cell in labels.items() if (values := accepted_values(cell))}
