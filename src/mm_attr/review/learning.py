"""Learning from a review's decisions while it goes on."""

import logging
import os
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from datasets import Dataset

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.trust.calibration import DEFAULT_PRECISION
from mm_attr.attributes.trust.policy import Policy, tally
from mm_attr.catalogue.dataset import has_labels, relabelled
from mm_attr.catalogue.photos.placeholders import Placeholders, without_placeholders
from mm_attr.catalogue.streams import in_chunks
from mm_attr.catalogue.variants import with_variant_groups
from mm_attr.errors import first_line
from mm_attr.hub.folders import ModelFolder
from mm_attr.hub.outputs import claimed
from mm_attr.review.board import State
from mm_attr.review.file import beside, review_stem
from mm_attr.review.guessing import as_known, guesses_of, predict
from mm_attr.review.history import find_reviews, without_guesses
from mm_attr.review.placing import title_of
from mm_attr.review.session import ReviewSession
from mm_attr.schema.product import Product
from mm_attr.schema.values import NO_VALUE

logger = logging.getLogger(__name__)

GROWTH = 0.05  # of an attribute's labels, that is worth fitting again for
SETTLED_TOGETHER = 48  # products, for which a reviewer may have to wait
UNSETTLED = (State.OPEN, State.SURE, State.SKIPPED, State.ABSENT)


class Pupil:
    """Fits the matcher again to one reading of a session's files, and predicts what is left."""

    def __init__(self, session: ReviewSession) -> None:
        self.session, self.opened, self.board = session, session.opened, session.board
        self.run, self.is_improved = session.run, False
        self.precision = session.record.precision() or DEFAULT_PRECISION
        self._policy: Policy | None = None
        self._learnt: dict[tuple[int, str], Sequence[str]] = {}

    @cached_property
    def _placeholders(self) -> Placeholders:
        products = self.board.products if self.run.uses_photos else ()
        return Placeholders.find((title_of(p.text), p.photo) for p in products)

    @cached_property
    def _rows(self) -> Dataset:
        """The catalogue, less what earlier fills guessed and with what their reviews decided."""
        session, source = self.session, self.opened.source
        own = review_stem(session.review.absolute())
        reviews = [r for r in find_reviews(session.layout.history, [session.filled]) if r != own]
        rows = without_guesses(source.to_dataset(), reviews, source.labels.sets)
        rows = rows if self.run.layout.group_by else with_variant_groups(rows)
        return without_placeholders(rows) if self.run.uses_photos else rows

    def _lessons(self) -> dict[tuple[int, str], Sequence[str]]:
        board = self.board
        with self.session.lock:
            rows, columns = (board.states == State.DECIDED).nonzero()
            ids = board.value_ids[rows, columns].tolist()
        members = cache(lambda c, id_: board.values[c].members(board.texts[id_]) or [NO_VALUE])
        cells = zip(rows.tolist(), columns.tolist(), ids, strict=True)
        return {(row, board.names[column]): members(column, id_) for row, column, id_ in cells}

    def _should_fit(self, lessons: dict[tuple[int, str], Sequence[str]], is_last: bool) -> bool:
        learnt = self._learnt
        new = Counter(c[1] for c in {*lessons, *learnt} if lessons.get(c) != learnt.get(c))
        counts = self.board.label_counts()
        needed = dict(zip(self.board.names, counts * (0 if is_last else GROWTH), strict=True))
        return any(count > needed[name] for name, count in new.items()) and self._can_fit

    @cached_property
    def _can_fit(self) -> bool:
        """A network takes too long, and a model of another catalogue would lose its labels."""
        config = self.run.predictor.model.config
        if config.network or not config.matcher:
            return False
        return sum(has_labels(self._rows)) + len(self._lessons()) >= config.recipe["rows"]

    def study(self, is_last: bool = False) -> None:
        """With `is_last`, even one new decision is worth fitting for."""
        session, board, lessons = self.session, self.board, self._lessons()
        if fits := self._should_fit(lessons, is_last):
            # Importing Trainer takes seconds, which opening the page can do without.
            from mm_attr.attributes.training.relearning import relearn

            guesses = {(row, board.names[column]): () for row, column in board.written}
            self._learnt, rows = lessons, relabelled(self._rows, guesses | lessons)
            self.run = replace(
                self.run, predictor=relearn(self.run.predictor, rows, self.run.uses_photos)
            )
            self.is_improved = True
        with session.lock:
            is_left = np.isin(board.states, UNSETTLED).any(axis=1)
            chosen = (
                is_left.nonzero()[0].tolist() if fits else [r for r in session.stale if is_left[r]]
            )
            session.stale = set()
        # This needs no lock: a product that is answered meanwhile is stale, and is not settled.
        products = [self._placeholders.removed_from(as_known(board, row)) for row in chosen]
        predictions = list(predict(self.run, products))
        if fits:  # as in a fill, what is written depends on all of the blanks
            calibration = self.run.predictor.calibration
            self._policy = Policy(calibration, self.precision, tally(predictions))
        self._settle(list(zip(chosen, products, predictions, strict=True)))

    def _settle(self, found: list[tuple[int, Product, Prediction]]) -> None:
        for chunk in in_chunks(found, SETTLED_TOGETHER):
            guesses = {each[0]: guesses_of(self.board, *each, self._policy) for each in chunk}
            with self.session.lock:
                if self.session.board is self.board:
                    self.session.settle(guesses)

    def save(self) -> Path | None:
        """Keep the improved model beside the review, for `fill --model`."""
        if not self.is_improved:
            return None
        folder = ModelFolder(beside(self.session.filled, ".model"), "fill's model")
        with claimed([folder]):
            folder.install(self.run.predictor.save_pretrained)
        return folder.path


class Learning:
    """Runs a pupil in a thread of its own, whenever there is something to learn."""

    def __init__(self, session: ReviewSession) -> None:
        self.session, self.pupil = session, Pupil(session)
        self.failure, self._changes = "", 0
        self._turn, self._state = threading.Lock(), threading.Lock()
        self._is_wanted = self.is_busy = False

    def wake_if_needed(self) -> None:
        if self._changes == self.session.changes:
            return
        self._changes = self.session.changes
        with self._state:
            self._is_wanted = True
            if not self.is_busy:
                self.is_busy = True
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        if sys.platform == "linux":  # there it holds for this thread and its workers alone
            os.nice(10)
        while True:
            with self._state:
                self.is_busy, self._is_wanted = self._is_wanted, False
                if not self.is_busy:
                    return
            self.catch_up()

    def catch_up(self, is_last: bool = False) -> Pupil:
        with self._turn:
            with self.session.lock:
                if self.pupil.board is not self.session.board:
                    self.pupil = Pupil(self.session)
            try:
                self.pupil.study(is_last)
                self.failure = ""
            except Exception as error:  # the decisions are safe, and the review can go on
                logger.debug("Learning failed.", exc_info=True)
                self.failure = f"The suggestions are not improving: {first_line(error)}."
            return self.pupil
