"""The model's guesses for the cells that nobody has settled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.run import PredictionRun
from mm_attr.attributes.trust.policy import Policy
from mm_attr.review.board import Board, Cell, Guess, State
from mm_attr.schema.product import Product

ALTERNATIVES = 6


def as_known(board: Board, row: int) -> Product:
    """A product as the merged catalogue will have it, which any guess must agree with."""
    settled = (State.GIVEN, State.DECIDED, State.WRITTEN)
    labels = {
        name: board.members(cell) if board.states[cell] in settled else []
        for name, cell in zip(board.names, board.cells_of(row), strict=True)
    }
    return replace(board.products[row], labels=labels)


def predict(run: PredictionRun, products: Iterable[Product]) -> Iterator[Prediction]:
    return run.predictor.predict_many(
        run.requests(products), alternatives=ALTERNATIVES, cached=True
    )


def guesses_of(
    board: Board, row: int, known: Product, prediction: Prediction, policy: Policy | None
) -> dict[Cell, Guess]:
    """A path is sure only as a whole, as a person is there to go deeper."""
    sure, guesses = policy.decide(prediction).sure if policy else {}, {}
    for column, values in enumerate(board.values):
        name, options = values.name, prediction.options(values.name)
        is_open = name in known.blanks or (row, column) in board.written
        if known.labels[name] or name in prediction.inapplicable or not is_open:
            continue
        is_sure = name in sure and sure[name] == options[0] and values.may_write(options[0][0])
        estimate = prediction.estimates.get(name)
        familiarity, quote = (estimate.familiarity, estimate.quote) if estimate else (0, "")
        guesses[row, column] = Guess(options, is_sure, familiarity, quote)
    return guesses


def guess_products(
    run: PredictionRun, board: Board, rows: Sequence[int]
) -> Iterator[tuple[int, dict[Cell, Guess]]]:
    """Yield suggestions only."""
    products = [as_known(board, row) for row in rows]
    for row, known, prediction in zip(rows, products, predict(run, products), strict=True):
        yield row, guesses_of(board, row, known, prediction, None)
