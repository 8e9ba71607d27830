"""A review as several people work on it at once, with a model that learns from them."""

from pathlib import Path

from mm_attr.catalogue.photos.locations import may_be_shown
from mm_attr.catalogue.photos.supply import check_photos
from mm_attr.review.asking import Asker, Screen, View
from mm_attr.review.board import State
from mm_attr.review.guessing import guess_products
from mm_attr.review.learning import Learning
from mm_attr.review.session import ReviewSession
from mm_attr.schema.product import Photo


class Workbench:
    """Callers hold `session.lock`, except to finish."""

    def __init__(self, session: ReviewSession) -> None:
        self.session, self.learning = session, Learning(session)
        self.asker = Asker(session.board)
        self.finished: Path | None = None
        if session.run.uses_photos:
            photos = [product.photo for product in session.board.products if product.photo]
            check_photos(photos, len(photos))

    def screen(self, reviewer: str, view: View) -> Screen:
        session, board = self.session, self.session.board
        if self.asker.board is not board:
            self.asker = Asker(board)
        screen = self.asker.screen(reviewer, view)
        rows = [row for row, _ in screen.cells if row in session.stale]
        if view.mode == "cell" and view.status == "open" and rows:
            # The next cell is of the same product, and must agree with the answer just given.
            for row, guesses in guess_products(self.learning.pupil.run, board, rows):
                for cell in board.cells_of(row):
                    if board.states[cell] in (State.OPEN, State.ABSENT):
                        board.set_guess(cell, guesses.get(cell))
            screen = self.asker.screen(reviewer, view)
        self.learning.wake_if_needed()
        return screen

    def photo(self, row: int) -> Photo | None:
        session = self.session
        photo = session.board.products[row].photo if session.run.uses_photos else None
        return photo if photo and may_be_shown(photo, session.opened.source.photo_folders) else None

    def finish(self) -> tuple[Path, int, Path | None]:
        """Return the reviewed catalogue, its decided cells, and the model if that improved."""
        pupil = self.learning.catch_up(is_last=True)
        self.finished, decided = self.session.merge()
        return self.finished, decided, pupil.save()
