"""Predicting a catalogue's blanks, and reading the results back row by row.

The processes predict chunks of products into a workspace, and one of them then writes the output.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from datasets import Dataset

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.given import given_problems, given_values
from mm_attr.attributes.predicting.run import (
    CHUNK_ROWS,
    PredictionRun,
)
from mm_attr.attributes.trust.policy import NO_GUESS, Decision, Policy, tally
from mm_attr.catalogue.files import digest, file_version
from mm_attr.catalogue.formats.frames import frame_table
from mm_attr.catalogue.photos.placeholders import Placeholders
from mm_attr.catalogue.photos.supply import check_photos
from mm_attr.catalogue.reader import Catalogue
from mm_attr.catalogue.streams import in_chunks
from mm_attr.encoders.processes import start_processes
from mm_attr.errors import PhotoError
from mm_attr.review.earlier import Earlier
from mm_attr.review.file import review_line
from mm_attr.review.placing import Identity, title_key, title_of
from mm_attr.schema.problems import UNUSABLE_PHOTO
from mm_attr.schema.product import MAX_PHOTOS, Product
from mm_attr.workflows.fill.summary import FillSummary
from mm_attr.workflows.fill.workspace import Workspace
from mm_attr.workflows.report.page import Report

DECIDED = "decided already, and waiting to be merged"
NOT_IN_STORE, UNWRITABLE = "new to the store", "this file cannot hold it"


def version_of(source: Any) -> object:
    """Something that changes when a file or a table in memory does. A URL has none."""
    if isinstance(source, Dataset):
        return source._fingerprint
    if table := frame_table(source):
        return table(source).version()
    return file_version(source)


class _Saved(NamedTuple):
    """One product's prediction, with its title and the key of that."""

    title: str
    name: str
    prediction: Prediction


@dataclass
class Filling:
    source: Catalogue
    run: PredictionRun
    workspace: Workspace
    summary: FillSummary
    earlier: Earlier = field(default_factory=Earlier)
    chunks: int = 0
    placeholders: Placeholders = field(default_factory=lambda: Placeholders(set()))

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
        if has_photo[True]:
            rows = ((n, row) for n, row in self.source.numbered_rows() if n)
            self.placeholders = Placeholders.find(
                (self.source.title(r), self.source.photo(r)) for _, r in rows
            )
        return has_photo.total()

    def _unsaved_chunks(self) -> Iterator[tuple[int, str, list[Product]]]:
        """Yield this process's chunks that an earlier run has not finished."""
        processes, rows = start_processes(), self._rows_with_blanks()
        for number, chunk in enumerate(in_chunks(rows, CHUNK_ROWS)):
            if number % processes.num_processes == processes.process_index:
                products = [
                    self.placeholders.removed_from(self.source.product(r, n)) for n, r in chunk
                ]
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

        results: list[Any] = []
        for prediction in self.run.predict(products(), expected):
            number, key, chunk = started[0]
            text = chunk[len(results)].text
            results.append([title_of(text), title_key(text), prediction.to_saved()])
            if len(results) == len(chunk):
                self.workspace.save(number, key, results)
                started.popleft()
                results = []
        self.chunks = count

    def _predictions(self) -> Iterator[_Saved]:
        return (
            _Saved(t, n, Prediction.from_saved(p))
            for t, n, p in self.workspace.results(self.chunks)
        )

    @cached_property
    def policy(self) -> Policy:
        blanks = tally(saved.prediction for saved in self._predictions())
        return Policy(self.run.predictor.calibration, self.summary.precision, blanks)

    def _rows(self) -> Iterator[tuple[int | None, list[str], _Saved | None]]:
        predictions, blank_names = self._predictions(), self.source.labels.blank_names
        for number, row in self.source.numbered_rows():
            yield number, row, next(predictions, None) if number and blank_names(row) else None

    def _decide(
        self, number: int, row: list[str], prediction: Prediction
    ) -> tuple[Decision, dict[str, str]]:
        """Return what becomes of each blank that applies, and the texts of the filled ones."""
        labels, (sure, left) = self.source.labels, self.policy.decide(prediction)
        decision, cells = Decision({}, {}), {}
        for name in (n for n in labels.blank_names(row) if n not in prediction.inapplicable):
            if (number, name) in self.earlier.decided:
                decision.left[name] = DECIDED
            elif name not in sure:
                decision.left[name] = left.get(name, NO_GUESS)
            elif not labels.may_guess(name, sure[name][0]):
                decision.left[name] = NOT_IN_STORE
            elif text := labels.written(name, sure[name][0]):
                decision.sure[name], cells[name] = sure[name], text
            else:
                decision.left[name] = UNWRITABLE
        return decision, cells

    def cells(self) -> Iterator[dict[str, str]]:
        return (
            self._decide(number, row, saved.prediction)[1] if number and saved else {}
            for number, row, saved in self._rows()
        )

    def reviewed_cells(
        self, review: Callable[..., None], remember: Callable[..., None], report: Report | None
    ) -> Iterator[dict[str, str]]:
        """Yield each row's filled cells, write its review lines and its record, and count it."""
        source, summary, schema = self.source, self.summary, self.run.predictor.schema
        for number, row, saved in self._rows():
            if not number:
                yield {}
                continue
            id_, summary.products = source.product_id(row, number), summary.products + 1
            source.report_stray_path(row, number, summary.problems)
            if not saved:
                known = given_values(schema, Product(labels=source.labels.read(row)))
                summary.problems.add_all(id_, given_problems(schema, known))
                yield {}
                continue
            prediction = saved.prediction
            decision, cells = self._decide(number, row, prediction)
            names = [n for n in source.labels.columns if n in decision.sure or n in decision.left]
            who, held = Identity(id_, saved.title, saved.name, number), self.earlier.held
            review(
                *(
                    review_line(who, n, prediction, decision, held.get((number, n), ""))
                    for n in names
                )
            )
            written = {name: value for name, (value, _) in decision.sure.items()}
            remember(id_, saved.name, written, len(names))
            summary.count(id_, prediction, decision)
            summary.problems.add_all(id_, prediction.problems)
            if report and decision.left:
                product = self.placeholders.removed_from(source.product(row, number))
                if failure := prediction.problems.get(UNUSABLE_PHOTO):  # not to be fetched again
                    product = replace(product, photos=[PhotoError(failure)])
                doubts = prediction.confidences.items()
                report.consider(product, {n: c for n, c in doubts if n in decision.left})
            yield cells
