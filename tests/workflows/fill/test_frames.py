"""The workflows take pandas and polars DataFrames."""

import pandas as pd
import polars as pl
import pytest
from support import FIXTURES

from mm_attr import InputError, Layout, audit, evaluate, fill, train

MODEL = FIXTURES / "format-1" / "model"


def test_a_pandas_frame_comes_back_with_its_index_and_types(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {
        "title": ["Slim red linen chinos", "Navy vest"],
        "stock": pd.array([3, None], "Int16"),
        "type": pd.Categorical([None, "Vest"]),
    }
    frame = pd.DataFrame(columns, index=[7, 7])
    before, filled = frame.copy(), fill(frame, MODEL, precision=0)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(filled[["title", "stock"]], frame[["title", "stock"]])
    assert (filled["type"].tolist(), filled["type"].dtype) == (["Trousers", "Vest"], "category")
    assert filled["category"].tolist() == ["Bottoms", "Tops"]
    assert not list(tmp_path.iterdir())
    assert fill(frame, MODEL, "out.parquet", precision=0).filled_cells == 7
    assert pd.read_parquet("out.parquet")["type"].tolist() == ["Trousers", "Vest"]


def test_a_file_needs_an_output(catalogue):
    with pytest.raises(InputError, match="Name the output"):
        fill(catalogue, MODEL)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_gives_what_its_file_does(
    library, fresh_catalogue, tiny_recipe, tmp_path, monkeypatch
):
    monkeypatch.setattr("mm_attr.attributes.training.members.SMALL_CATALOGUE", 0)
    frame, results = library.read_csv(fresh_catalogue), []
    options = Layout(["type"]), tiny_recipe(inputs="text")
    for source in (fresh_catalogue, frame):
        results.append(
            [
                train(source, tmp_path / "model", *options),
                evaluate(source, MODEL, inputs="text"),
                [suspect[1:] for suspect in audit(source, tmp_path / "audit.csv", *options)],
            ]
        )
    assert results[0] == results[1]
    filled = fill(frame, None, None, *options, precision=0)
    assert (type(filled), all(isinstance(cell, str) for cell in filled["type"])) == (
        type(frame),
        True,
    )
