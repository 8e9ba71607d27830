"""Filling a catalogue's blank attribute cells.

The processes predict chunks of products into a workspace, and one of them then writes the output.
"""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from datasets import Dataset

from mm_attr import __version__
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.predictor import given_problems
from mm_attr.attributes.predicting.run import (
    CHUNK_ROWS,
    ModelSource,
    PredictionRun,
    check_precision,
)
from mm_attr.attributes.trust.calibration import DEFAULT_PRECISION, sure_choices
from mm_attr.catalogue.files import check_outputs, digest, spreadsheet_safe_csv, written_whole
from mm_attr.catalogue.formats import check_format
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.supply import check_photos
from mm_attr.catalogue.reader import Catalogue, TableSource
from mm_attr.catalogue.streams import in_chunks
from mm_attr.encoders.processes import from_first_process, start_processes
from mm_attr.errors import InputError
from mm_attr.review.file import REVIEW_COLUMNS, REVIEW_SUFFIX, beside, review_line
from mm_attr.schema.problems import Problems
from mm_attr.schema.product import Product
from mm_attr.workflows.fill.summary import FillSummary
from mm_attr.workflows.fill.workspace import Workspace
from mm_attr.workflows.report.page import Report

if TYPE_CHECKING:
    from mm_attr.attributes.training.recipe import Recipe


def fill(
    catalogue: TableSource,
    model: ModelSource | None,
    out: str | os.PathLike[str],
    layout: Layout | None = None,
    recipe: "Recipe | None" = None,
    *,
    inputs: str | None = None,
    precision: float = DEFAULT_PRECISION,
    report: str | os.PathLike[str] | None = None,
) -> FillSummary:
    """Write `catalogue` to `out` with the blanks filled that are sure enough for `precision`.

    A review file goes beside `out`. With no `model`, one is trained on the catalogue's labelled
    cells, by `layout` and `recipe`, and kept beside `out` too. After an interruption, the same
    call goes on where it stopped.
    """
    out, layout, processes = Path(out), layout or Layout(), start_processes()
    review = beside(out, REVIEW_SUFFIX)
    check_precision(precision)
    if inputs and recipe and recipe.inputs not in ("both", inputs):
        raise InputError(f"The recipe's inputs are {recipe.inputs!r}, not {inputs!r}. Give one.")
    inputs = inputs or (recipe.inputs if recipe else "both")
    check_outputs([out, review, *([Path(report)] if report else [])], catalogue)
    check_format(catalogue, out)
    version = _version(catalogue)
    settings = from_first_process(digest(version, _version(layout.taxonomy), layout, inputs))
    if model is None:
        model = _learn(catalogue, layout, recipe, inputs, Workspace(out, digest(settings, recipe)))
    elif layout.targets or (recipe and recipe != type(recipe)(inputs=recipe.inputs)):
        raise InputError(
            "A trained model has its attributes and settings. Leave those options out."
        )

    run = PredictionRun.start(model, inputs, Problems(quiet=True), str(processes.device))
    if precision and not run.predictor.calibration:
        raise InputError(
            "This model has no calibration, which `mm-attr train` adds at the end of a run. "
            "Pass --precision 0 to write every value."
        )
    workspace = Workspace(out, digest(settings, precision, run.predictor.digest(), __version__))
    source = Catalogue(catalogue, layout, run.layout)
    filling = _Filling(source, run, workspace, FillSummary(review, precision, Problems()))
    chunks = filling.predict()
    processes.wait_for_everyone()
    if processes.is_main_process:
        page = Report(run) if report else None
        with (
            written_whole(review, workspace.folder) as partial_review,
            written_whole(out, workspace.folder) as partial,
            spreadsheet_safe_csv(partial_review, REVIEW_COLUMNS) as write,
        ):
            source.write(partial, filling.changes(chunks, write, page))
            if _version(catalogue) != version:
                raise InputError(f"{catalogue} changed while it was being filled. Run again.")
        filling.summary.explain_unfilled(run.predictor.calibration)
        if page and report:
            page.write(Path(report), filling.summary)
        workspace.remove()
    return from_first_process(filling.summary)


def _learn(
    catalogue: TableSource, layout: Layout, recipe: "Recipe | None", inputs: str, done: Workspace
) -> Path:
    """Train the model beside the output, unless an interrupted fill has just done so."""
    # Importing Trainer takes seconds, which a fill with a model can do without.
    from mm_attr.attributes.training.recipe import Recipe
    from mm_attr.workflows.train import train

    model, processes = beside(done.out, ".model"), start_processes()
    if not done.has(0, digest(_version(model / "config.json"))):
        train(catalogue, model, layout, replace(recipe or Recipe(), inputs=inputs))
        if processes.is_main_process:
            done.save(0, digest(_version(model / "config.json")), [])
    return model


def _version(source: Any) -> object:
    """Something that changes when a file or a dataset does. A URL or a missing file has none."""
    if isinstance(source, Dataset):
        return source._fingerprint
    with suppress(OSError, ValueError):
        status = os.stat(source or "")
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


class _Result(NamedTuple):
    """One product's filled cells, the confidences of its doubtful ones, and its review lines."""

    cells: dict[str, str]
    doubts: dict[str, float]
    lines: list[list[str]]
    problems: dict[str, str]
    evidence: str


@dataclass
class _Filling:
    source: Catalogue
    run: PredictionRun
    workspace: Workspace
    summary: FillSummary

    def _rows_with_blanks(self) -> Iterator[tuple[int, list[str]]]:
        rows, blank_names = self.source.numbered_rows(), self.source.labels.blank_names
        return ((number, row) for number, row in rows if number and blank_names(row))

    def _photos(self) -> Iterator[str | None]:
        for _, row in self._rows_with_blanks():
            yield self.source.photo(row) if self.run.uses_photos else None

    def _survey(self) -> int:
        """Count the products to predict. Reading the file first shows any fault at once."""
        has_photo = Counter(map(bool, self._photos()))
        check_photos(self._photos(), has_photo[True])
        return has_photo.total()

    def _unsaved_chunks(self) -> Iterator[tuple[int, str, list[Product]]]:
        """Yield this process's chunks that an earlier run has not finished."""
        processes, rows = start_processes(), self._rows_with_blanks()
        for number, chunk in enumerate(in_chunks(rows, CHUNK_ROWS)):
            if number % processes.num_processes == processes.process_index:
                products = [self.source.product(row, n) for n, row in chunk]
                key = digest([(p, self.run.uses_photos and _version(p.photo)) for p in products])
                if not self.workspace.has(number, key):
                    yield number, key, products

    def predict(self) -> int:
        """Save this process's share of the results, and return the number of chunks in all."""
        waiting = self._survey()
        processes, count = start_processes(), -(-waiting // CHUNK_ROWS)
        own = range(processes.process_index, count, processes.num_processes)
        new = (number for number in own if not self.workspace.file(number).exists())
        expected = sum(min(CHUNK_ROWS, waiting - number * CHUNK_ROWS) for number in new)
        started: deque[tuple[int, str, list[Product]]] = deque()

        def products() -> Iterator[Product]:
            for chunk in self._unsaved_chunks():
                started.append(chunk)
                yield from chunk[2]

        results: list[_Result] = []
        for prediction in self.run.predict(products(), expected):
            number, key, chunk = started[0]
            results.append(self._result(chunk[len(results)], prediction))
            if len(results) == len(chunk):
                self.workspace.save(number, key, results)
                started.popleft()
                results = []
        return count

    def _result(self, product: Product, prediction: Prediction) -> _Result:
        sure = sure_choices(prediction, self.run.predictor.calibration, self.summary.precision)
        result = _Result({}, {}, [], prediction.problems, prediction.evidence)
        confidences = prediction.confidences
        for name in product.blanks:
            if text := name in sure and self.source.labels.written(name, sure[name][0]):
                result.cells[name] = text
            elif name in confidences:
                result.doubts[name] = round(confidences[name], 4)
            written = sure[name] if text else None
            result.lines.append(review_line(product.id, name, prediction, written))
        return result

    def changes(
        self, chunks: int, review: Callable[..., None], report: Report | None
    ) -> Iterator[dict[str, str]]:
        """Yield each row's filled cells, write its review lines, and count everything."""
        source, summary, results = self.source, self.summary, self.workspace.results(chunks)
        for number, row in source.numbered_rows():
            if not number:
                yield {}
                continue
            summary.products += 1
            source.report_stray_path(row, number, summary.problems)
            if (blanks := source.labels.blank_names(row)) and (saved := next(results, None)):
                result = _Result(*saved)
                review(*result.lines)
                summary.blank.update(blanks)
                summary.filled.update(result.cells.keys())
                summary.evidence[result.evidence] += 1
                if report and result.doubts:
                    report.consider(source.product(row, number), result.doubts)
                cells, problems = result.cells, result.problems
            else:
                known = Product(labels=source.labels.read(row)).known
                cells, problems = {}, given_problems(self.run.predictor.schema, known)
            summary.problems.add_all(source.product_id(row, number), problems)
            yield cells
