import pytest
from support import read_products, read_rows, write_rows

from mm_attr import fill


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["Handle", "Title", "Image Src", "type"],
            ["a", "red tee", "", "Uncategorized"],
            ["a", "", "2.jpg", ""],
        ],
        [
            ["SKU", "Name", "Parent", "type", "Categories"],
            ["a", "red tee", "", "", ""],
            ["a-1", "red tee - S", "a", "", ""],
        ],
    ],
    ids=["Shopify", "WooCommerce"],
)
def test_variant_rows_are_neither_filled_nor_reviewed(predictor, tmp_path, rows):
    fill(write_rows(tmp_path / "in.csv", rows), predictor, tmp_path / "out.csv", precision=0)
    _, product, variant = read_rows(tmp_path / "out.csv")
    assert (product[3], variant[: len(rows[2])]) == ("T-shirt", rows[2])
    assert not any(variant[len(rows[2]) :])
    assert [line["id"] for line in read_products(tmp_path / "out.review.csv")] == ["a"] * 4
