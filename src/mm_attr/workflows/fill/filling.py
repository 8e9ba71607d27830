"""Predicting a catalogue's blanks, and reading the results back row by row.

The processes predict chunks of products into a workspace, and one of them then writes the output.
"""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from datasets import Dataset

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.given import given_problems, given_values
from mm_attr.attributes.predicting.run import (
    CHUNK_ROWS,
    PredictionRun,
)
from mm_attr.attributes.trust.calibration import sure_choices
from mm_attr.catalogue.files import digest
from mm_attr.catalogue.formats.frames import frame_table
from mm_attr.catalogue.photos.supply import check_photos
from mm_attr.catalogue.reader import Catalogue
from mm_attr.catalogue.streams import in_chunks
from mm_attr.encoders.processes import start_processes
from mm_attr.errors import PhotoError
from mm_attr.review.file import review_line
from mm_attr.schema.problems import UNUSABLE_PHOTO
from mm_attr.schema.product import MAX_PHOTOS, Product
from mm_attr.workflows.fill.summary import FillSummary
from mm_attr.workflows.fill.workspace import Workspace
from mm_attr.workflows.report.page import Report


def version_of(source: Any) -> object:
    """Something that changes when a file or a table in memory does. A URL has none."""
    if isinstance(source, Dataset):
        return source._fingerprint
    if table := frame_table(source):
        return table(source).version()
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
class Filling:
    source: Catalogue
    run: PredictionRun
    workspace: Workspace
    summary: FillSummary
    chunks: int = 0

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
                key = digest(
                    [
                        (p, self.run.uses_photos and list(map(version_of, p.photos[:MAX_PHOTOS])))
                        for p in products
                    ]
                )
                if not self.workspace.has(number, key):
                    yield number, key, products

    def predict(self) -> None:
        """Save this process's share of the results."""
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
        self.chunks = count

    def _result(self, product: Product, prediction: Prediction) -> _Result:
        sure = sure_choices(prediction, self.run.predictor.calibration, self.summary.precision)
        result = _Result({}, {}, [], prediction.problems, prediction.evidence)
        confidences = prediction.confidences
        labels = self.source.labels
        for name in (name for name in product.blanks if name not in prediction.inapplicable):
            is_allowed = name in sure and labels.may_guess(name, sure[name][0])
            if text := is_allowed and labels.written(name, sure[name][0]):
                result.cells[name] = text
            elif name in confidences:
                result.doubts[name] = round(confidences[name], 4)
            written = sure[name] if text else None
            result.lines.append(review_line(product.id, name, prediction, written))
        return result

    def _saved(self) -> Iterator[tuple[int | None, list[str], _Result | None]]:
        results, blank_names = self.workspace.results(self.chunks), self.source.labels.blank_names
        for number, row in self.source.numbered_rows():
            saved = next(results, None) if number and blank_names(row) else None
            yield number, row, _Result(*saved) if saved else None

    def cells(self) -> Iterator[dict[str, str]]:
        return (result.cells if result else {} for *_, result in self._saved())

    def reviewed_cells(
        self, review: Callable[..., None], report: Report | None
    ) -> Iterator[dict[str, str]]:
        """Yield each row's filled cells, write its review lines, and count everything."""
        source, summary = self.source, self.summary
        for number, row, result in self._saved():
            if not number:
                yield {}
                continue
            summary.products += 1
            source.report_stray_path(row, number, summary.problems)
            if result:
                review(*result.lines)
                summary.blank.update(line[1] for line in result.lines)
                summary.inapplicable += len(source.labels.blank_names(row)) - len(result.lines)
                summary.filled.update(result.cells.keys())
                summary.evidence[result.evidence] += 1
                if report and result.doubts:
                    product = source.product(row, number)
                    if failure := result.problems.get(UNUSABLE_PHOTO):  # not to be fetched again
                        product = replace(product, photos=[PhotoError(failure)])
                    report.consider(product, result.doubts)
                cells, problems = result.cells, result.problems
            else:
                schema = self.run.predictor.schema
                known = given_values(schema, Product(labels=source.labels.read(row)))
                cells, problems = {}, given_problems(schema, known)
            summary.problems.add_all(source.product_id(row, number), problems)
            yield cells
