import pytest
from support import (
    FIXTURES,
    draw_shop,
    read_products,
)

from mm_attr import InputError, ReviewSession, fill

MODEL = FIXTURES / "format-1" / "model"


def test_a_decision_informs_the_next_cell_and_is_merged(tmp_path, command):
    draw_shop(tmp_path)
    review = ReviewSession(tmp_path / "filled.review.csv", MODEL)
    first = review.next_cell()
    review.decide(first.key, "category", "bottoms")
    types = {value for value, _ in review.next_cell().prediction.options("type")}
    assert types == {"Trousers", "Shorts", "Skirt"}
    review.decide(first.key, "type", None)
    review.decide(first.key, "colour", "Mauve")
    review.decide(first.key, "pattern", "Plain")
    review.undo()
    with pytest.raises(InputError, match="formula"):
        review.decide(first.key, "pattern", "=1+1")
    assert "2 decided" in command("merge", tmp_path / "filled.review.csv", "--model", MODEL)
    before, after = (read_products(tmp_path / f"filled{n}.csv") for n in ("", ".reviewed"))
    assert after == [before[0] | {"category": "Bottoms", "colour": "Mauve"}, *before[1:]]

    fill(tmp_path / "catalogue.csv", MODEL, tmp_path / "filled.csv", precision=0)
    merged, _ = ReviewSession(tmp_path / "filled.review.csv", MODEL).merge()
    assert read_products(merged)[0]["colour"] == "Mauve"  # a new fill does not outrank a person
