"""Parquet files, datasets and DataFrames, whose columns have types."""

from datetime import date, datetime, time
from decimal import Decimal

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal as assert_polars_equal
from pyarrow import parquet

from mm_attr.catalogue.formats import check_format, is_frame, open_table
from mm_attr.errors import InputError

WORDS = {"red": "red", "007": "007", "=1+1": "=1+1", " é\n": " é\n"}
COLUMNS = [  # a type, and some of its values by their texts
    (pa.string(), WORDS),
    (pa.large_string(), WORDS),
    (pa.string_view(), WORDS),
    (pa.dictionary(pa.int8(), pa.string()), WORDS),
    (pa.int64(), {"2012": 2012, str(2**62 + 1): 2**62 + 1}),
    (pa.bool_(), {"True": True, "False": False}),
    (pa.date32(), {"2024-01-02": date(2024, 1, 2), "1999-12-31": date(1999, 12, 31)}),
    (pa.timestamp("ns"), {"2024-01-02 03:04:05": datetime(2024, 1, 2, 3, 4, 5)}),
    (pa.time64("us"), {"09:30:00": time(9, 30)}),
    (pa.decimal128(5, 2), {"19.90": Decimal("19.90"), "5.00": Decimal("5.00")}),
    (pa.list_(pa.string()), {'["a", "b"]': ["a", "b"], '["42"]': ["42"]}),
]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@st.composite
def tables(draw):
    """An Arrow table, the changes to make, and the table and the texts that must result."""
    count = draw(st.integers(1, 5))
    before, after, texts, changes = {}, {}, [], [{} for _ in range(count)]
    for index, (kind, values) in enumerate(draw(st.lists(st.sampled_from(COLUMNS), min_size=1))):
        cells = st.lists(st.sampled_from(["", *values]), min_size=count, max_size=count)
        old, new = draw(cells), draw(cells)
        for row, text in enumerate(new):
            changes[row] |= {index: text} if text else {}
        texts.append([text or kept for text, kept in zip(new, old, strict=True)])
        before[f"c{index}"] = pa.array(map(values.get, old), kind)
        after[f"c{index}"] = pa.array(map(values.get, texts[-1]), kind)
    return pa.table(before), changes, pa.table(after), list(map(list, zip(*texts, strict=True)))


def fill(source, out, changes, added=()):
    open_table(source, []).write(out, added, iter(changes))
    return out


@seeded
@given(tables(), st.sampled_from(["none", "zstd", "lz4"]))
def test_parquet_differs_only_in_the_filled_cells(tmp_path_factory, case, codec):
    (before, changes, after, texts), folder = case, tmp_path_factory.mktemp("parquet")
    source = folder / "in.parquet"
    parquet.write_table(before.replace_schema_metadata({"by": "us"}), source, 2, compression=codec)
    out = fill(source, folder / "out.parquet", changes)
    assert parquet.read_table(out).to_pylist() == after.to_pylist()
    assert list(open_table(out, []).rows()) == texts
    old, new = parquet.ParquetFile(source), parquet.ParquetFile(out)
    assert new.schema_arrow.equals(old.schema_arrow, check_metadata=True)
    assert (new.num_row_groups, new.schema) == (old.num_row_groups, old.schema)
    assert len({f.metadata.row_group(0).column(0).compression for f in (old, new)}) == 1


@seeded
@given(tables(), st.sampled_from(["pandas", "pandas with Arrow", "polars"]))
def test_a_frame_differs_only_in_the_filled_cells(case, library):
    before, changes, _, texts = case
    if library == "polars":
        frame = pl.from_arrow(before)
    else:
        plain = [
            f.with_type(pa.string()) if f.type == pa.string_view() else f for f in before.schema
        ]
        mapper = pd.ArrowDtype if "Arrow" in library else {pa.int64(): pd.Int64Dtype()}.get
        frame = before.cast(pa.schema(plain)).to_pandas(types_mapper=mapper)
        frame.index = [7] * len(frame)
    table = open_table(frame, [])
    original, version = list(table.rows()), table.version()
    filled = table.filled([], iter(changes))
    assert type(filled) is type(frame)
    assert list(map(str, filled.dtypes)) == list(map(str, frame.dtypes))
    assert list(open_table(frame, []).rows()) == original
    for read, wanted in zip(open_table(filled, []).rows(), texts, strict=True):
        assert read == wanted
    assert (open_table(filled, []).version() == version) == (original == texts)


@pytest.mark.parametrize("dtype", ["float64", "Float64", "Int64", "object", "category"])
def test_an_empty_column_from_pandas_is_filled_as_text(tmp_path, dtype):
    frame = pd.DataFrame({"title": ["a", "b"], "colour": pd.Series([np.nan] * 2).astype(dtype)})
    frame.index = pd.Index(["x", "y"], name="sku")
    frame.to_parquet(source := tmp_path / "in.parquet")
    for each in (source, frame):
        out = fill(each, tmp_path / "out.parquet", [{1: "Red", 3: "S"}, {}], ["size"])
        assert pd.read_parquet(out).loc["x"].tolist() == ["a", "Red", "S"]
        assert pd.read_parquet(out).loc["y"].isna().tolist() == [False, True, True]


def test_an_empty_column_of_floats_takes_even_numbers_as_text():
    for frame in (pd.DataFrame({"size": [np.nan]}), pl.DataFrame({"size": [np.nan]})):
        assert list(open_table(frame, []).filled([], [{0: "42"}])["size"]) == ["42"]


def test_categories_keep_their_order_and_outgrow_their_codes(tmp_path):
    sizes = pd.Categorical(["L", *[None] * 200], ["S", "M", "L"], ordered=True)
    (frame := pd.DataFrame({"size": sizes})).to_parquet(source := tmp_path / "in.parquet")
    new = [f"size {number}" for number in range(200)]
    changes = [{}, *({0: text} for text in new)]
    wanted = pd.DataFrame({"size": pd.Categorical(["L", *new], ["S", "M", "L", *new], True)})
    out = fill(source, tmp_path / "out.parquet", changes)
    pd.testing.assert_frame_equal(pd.read_parquet(out), wanted)
    pd.testing.assert_frame_equal(open_table(frame, []).filled([], changes), wanted)


def test_values_that_python_would_round_are_kept(tmp_path):
    table = pa.table({"at": pa.array([1, None], pa.time64("ns")), "n": [np.nan, 1.5]})
    table = table.append_column("stamp", pa.array([1, 2], pa.timestamp("ns")))
    parquet.write_table(table, source := tmp_path / "in.parquet", flavor="spark")
    out = fill(source, tmp_path / "out.parquet", [{}, {0: "00:00:01", 1: "2.5"}])
    filled = parquet.read_table(out)
    assert filled["at"].cast(pa.int64()).to_pylist() == [1, 10**9]
    assert (str(filled["n"].to_pylist()), filled["stamp"]) == ("[nan, 2.5]", table["stamp"])
    assert parquet.ParquetFile(out).schema.column(2).physical_type == "INT96"


@pytest.mark.parametrize("make", [datasets.Dataset.from_dict, pd.DataFrame, pl.DataFrame])
def test_a_value_that_does_not_fit_its_column_is_refused(tmp_path, make):
    for text in ("Red", "007"):
        with pytest.raises(InputError, match=r"'year' holds .* a column of strings"):
            fill(make({"year": [2012.0, None]}), tmp_path / "out.parquet", [{}, {0: text}])


def test_damage_inside_a_parquet_file_is_one_line(tmp_path):
    parquet.write_table(pa.table({"title": ["hat"] * 9}), source := tmp_path / "in.parquet")
    data = source.read_bytes()
    source.write_bytes(data[:4] + b"\xff" * 30 + data[34:])
    with pytest.raises(InputError, match=r"^Cannot read \S+in\.parquet as Parquet: [^\n]+$"):
        list(open_table(source, []).rows())


def test_pandas_keeps_its_index_and_its_labels_and_reads_mixed_cells(tmp_path):
    index = pd.MultiIndex.from_tuples([("a", 1)] * 4, names=["id", None])
    mixed = [1, "x", np.array(["p", "q"]), pd.NA]
    frame = pd.DataFrame({0: mixed, ("t", 1): [pd.NaT] * 4, "n": [1.5, None, 2, 3]}, index)
    frame.attrs["shop"], original = "ours", frame.copy()
    table = open_table(frame, [])
    assert table.header == ["0", "t 1", "n", "id"]
    assert [row[0] for row in table.rows()] == ["1", "x", '["p", "q"]', ""]
    changes = [{}, {2: "4", 4: "S"}, {}, {0: "5"}]
    wanted = frame.assign(n=[1.5, 4, 2, 3], size=[None, "S", None, None])
    wanted.iloc[3, 0] = 5
    pd.testing.assert_frame_equal(filled := table.filled(["size"], changes), wanted)
    assert filled.attrs == {"shop": "ours"}
    saved = pd.read_parquet(fill(frame, tmp_path / "out.parquet", changes, ["size"]))
    assert saved["0"].tolist() == ["1", "x", '["p", "q"]', "5"]
    pd.testing.assert_frame_equal(frame, original)
    with pytest.raises(InputError, match="reset_index"):
        table.filled([], [{3: "b"}])


def test_polars_enums_gain_categories_and_objects_are_kept(tmp_path):
    def frame(sizes, categories, things):
        columns = pl.Series("size", sizes, pl.Enum(categories)), pl.Series("x", things, pl.Object)
        return pl.DataFrame(columns)

    before, changes = frame(["M", None], ["S", "M"], [{1}, None]), [{2: "Red"}, {0: "L", 1: "y"}]
    filled = open_table(before, []).filled(["colour"], changes)
    wanted = frame(["M", "L"], ["S", "M", "L"], [1, 2]).with_columns(
        colour=pl.Series(["Red", None])
    )
    assert_polars_equal(filled.drop("x"), wanted.drop("x"))
    assert filled["x"].to_list() == [{1}, "y"]
    out = fill(before, tmp_path / "out.parquet", changes, ["colour"])
    assert list(open_table(out, []).rows()) == [["M", "{1}", "Red"], ["L", "y", ""]]


def test_a_frame_is_recognised_and_is_saved_as_parquet(tmp_path):
    assert list(map(is_frame, [pd.DataFrame(), pl.DataFrame(), "a.csv"])) == [True, True, False]
    with pytest.raises(InputError, match=r"End --out in \.parquet"):
        check_format(pd.DataFrame(), tmp_path / "out.csv")
    with pytest.raises(InputError, match="A LazyFrame is not a catalogue"):
        open_table(pl.LazyFrame(), [])


def test_a_datasets_version_follows_its_content_alone():
    first = datasets.Dataset.from_dict({"title": ["a", "b"]})
    same, other = first.select([1, 0]).select([1, 0]), first.select([1, 0])
    assert open_table(first, []).version() == open_table(same, []).version()
    assert open_table(first, []).version() != open_table(other, []).version()


def test_a_cache_that_cannot_take_embedded_photos_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path / "file")
    dataset = datasets.Dataset.from_dict({"image": [{"bytes": b"photo", "path": None}]})
    with pytest.raises(InputError, match="Set HF_ASSETS_CACHE"):
        list(open_table(dataset, []).rows())
