import shutil

import pytest
from support import (
    FIXTURES,
    draw_shop,
    read_products,
    read_rows,
    write_rows,
)

from mm_attr import AttributePredictor, InputError, Layout, ReviewSession, fill

MODEL = FIXTURES / "format-1" / "model"


def test_decisions_are_merged_and_outrank_a_new_fill(tmp_path, command):
    draw_shop(tmp_path)
    review = ReviewSession(tmp_path / "filled.review.csv", MODEL)
    key, _ = review.cells[0]
    review.decide(key, "category", "bottoms")
    review.decide(key, "type", None)
    review.decide(key, "colour", "Mauve")
    review.decide(key, "pattern", "Plain")
    review.undo()
    with pytest.raises(InputError, match="formula"):
        review.decide(key, "pattern", "=1+1")
    assert "2 decided" in command("merge", tmp_path / "filled.review.csv", "--model", MODEL)
    before, after = (read_products(tmp_path / f"filled{n}.csv") for n in ("", ".reviewed"))
    assert after == [before[0] | {"category": "Bottoms", "colour": "Mauve"}, *before[1:]]

    fill(tmp_path / "catalogue.csv", MODEL, tmp_path / "filled.csv", precision=0)
    merged, _ = ReviewSession(tmp_path / "filled.review.csv", MODEL).merge()
    assert read_products(merged)[0]["colour"] == "Mauve"  # a new fill does not outrank a person


def test_a_released_shopify_review_keeps_its_decisions(tmp_path, tiny_recipe):
    shop = shutil.copytree(FIXTURES / "shopify-review-1", tmp_path / "shop")  # saved by 2fdd012

    def merged_decisions(model):
        review = ReviewSession(shop / "filled.review.csv", model, inputs="text")
        assert review.counts()["decided"] == 3
        rows = {row["Handle"]: row for row in read_products(review.merge()[0]) if row["Title"]}
        first, second = rows["item-0006"], rows["item-0008"]
        return [first["category"], first["type"], second["category"]]

    assert merged_decisions(MODEL) == ["First", "Second", "Third"]
    # A new model also reads the vendor and the tags, so each product's text changes.
    options = Layout(["category", "type"], group_by="Handle"), tiny_recipe(inputs="text")
    fill(shop / "export.csv", None, shop / "filled.csv", *options, precision=0.9999, overwrite=True)
    assert "Vendor" in (shop / "filled.model" / "config.json").read_text()
    assert merged_decisions(None) == ["First", "Second", "Third"]


def test_a_merges_changes_have_the_filled_and_the_decided_cells(tmp_path):
    header = ["id", "title", "price", "category", "type", "colour", "pattern"]
    rows = [
        ["1", "Red chinos", "9", "Bottoms", "", "Red", "Plain"],
        ["2", "Vest", "9", "Tops", "Vest", "Red", "Plain"],
        ["3", "", "9", "Tops", "Vest", "", "Plain"],
    ]
    fill(write_rows(tmp_path / "in.csv", [header, *rows]), MODEL, tmp_path / "f.csv", precision=0)
    review = ReviewSession(tmp_path / "f.review.csv", MODEL)
    review.decide(*review.cells[0], "Mauve")
    review.merge(changes=tmp_path / "changes.csv")
    assert read_rows(tmp_path / "changes.csv") == [
        ["id", "category", "type", "colour", "pattern"],
        ["1", "Bottoms", "Trousers", "Red", "Plain"],
        ["3", "Tops", "Vest", "Mauve", "Plain"],
    ]


def test_a_released_review_of_a_file_that_is_now_a_shops_still_opens(tmp_path):
    rows = [["sku", "attribute_set_code", "title"], ["a", "Top", "Vest"], ["b", "Top", "Skirt"]]
    source, as_released = write_rows(tmp_path / "in.csv", rows), Layout(shop="none")
    fill(source, MODEL, tmp_path / "f.csv", as_released, precision=0.9999)
    earlier = ReviewSession(tmp_path / "f.review.csv", MODEL, as_released)
    earlier.decide(*earlier.cells[0], "Tops")
    review = ReviewSession(tmp_path / "f.review.csv", MODEL)
    assert review.counts() == {"left": 7, "decided": 1, "skipped": 0}
    assert read_products(review.merge()[0])[0]["category"] == "Tops"


def test_a_set_is_decided_member_by_member(tmp_path):
    header = ["id", "title", "category", "type", "colour", "pattern"]
    rows = [["1", "", "Tops", "Vest", "", "Plain"], ["2", "Tee", "Tops", "Vest", "Red | Tan", "-"]]
    source = write_rows(tmp_path / "in.csv", [header, *rows])
    fill(source, MODEL, tmp_path / "f.csv", precision=0)
    predictor = AttributePredictor.from_pretrained(MODEL)
    saved = {"list_separator": "|", "sets": ["colour"], "none": ["-"], "node_ids": {}}
    predictor.model.config.catalogue["layout"] |= saved
    review = ReviewSession(tmp_path / "f.review.csv", predictor)
    (cell,) = review.cells
    for value, cause in (("Red; =1+1", "formula"), (";", "one line"), ("n; []", "no value")):
        with pytest.raises(InputError, match=cause):
            review.decide(*cell, value)
    review.decide(*cell, "red;Mauve ; RED")
    assert review.decisions() == {cell: "Red; Mauve"}
    assert read_products(review.merge()[0])[0]["colour"] == "Red | Mauve"
