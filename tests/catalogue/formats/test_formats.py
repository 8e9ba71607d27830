"""Every file format, read and written back."""

import gzip
import json
import random

import datasets
import openpyxl
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet
from support import write_rows

from mm_attr import InputError, Layout, fill, load_catalogue, train
from mm_attr.catalogue.formats import open_table
from mm_attr.catalogue.photos.opening import open_photo

SUFFIXES = [".csv", ".tsv", ".csv.gz", ".jsonl", ".jsonl.gz", ".parquet", ".xlsx"]


def save(path, records):
    rows = [list(records[0]), *(list(record.values()) for record in records)]
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(save(path.with_suffix(""), records).read_bytes()))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif path.suffix == ".parquet":
        parquet.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in [["Spring export"], *rows]:
            workbook.active.append(row)
            for cell in workbook.active[workbook.active.max_row]:
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
        workbook.save(path)
    else:
        write_rows(path, rows, delimiter="\t" if path.suffix == ".tsv" else ",")
    return path


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_table_differs_only_in_its_blank_attribute_cells(predictor, tmp_path, suffix, seed):
    generator = random.Random(seed)
    texts = [None, "  ", "NA", "007", "a,b;c", 'say "hi"', "two\nlines", "=1+1", "é\t", "red tee"]
    records = [
        {"price": generator.choice([3.0, 2.5]), "big": 10**14 + number}
        | {name: generator.choice(texts) for name in ("title", "notes", "colour", "type")}
        for number in range(30)
    ]
    source, out = save(tmp_path / f"in{suffix}", records), tmp_path / f"out{suffix}"
    summary = fill(source, predictor, out, precision=0)
    before, after = (open_table(path, ["title", "colour"]) for path in (source, out))
    assert after.header[:6] == before.header
    changes = 0
    for old, new in zip(before.rows(), after.rows(), strict=True):
        changed = [i for i, cell in enumerate([*old, "", ""]) if cell != new[i]]
        assert all(i >= 6 or (i >= 4 and not old[i].strip()) for i in changed)
        changes += len(changed)
    assert changes == summary.filled_cells > 30


@pytest.fixture(scope="module")
def years(tmp_path_factory, tiny_recipe):
    records = [
        {
            "id": f"{n:03}",
            "title": f"{word} hat {n}",
            "year": year if n > 1 else None,
            "tag": "=1+1" if n > 1 else None,
        }
        for n, (word, year) in enumerate([("old", 2012), ("new", 2016)] * 15)
    ]
    folder = tmp_path_factory.mktemp("years")
    train(
        datasets.Dataset.from_list(records),
        folder,
        Layout(attributes=["year", "tag"]),
        tiny_recipe(epochs=5),
    )
    return records, folder


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_reads_alike_and_keeps_its_types(years, tmp_path, suffix):
    (records, model), layout = years, Layout(attributes=["year"])
    source, out = save(tmp_path / f"in{suffix}", records), tmp_path / f"out{suffix}"
    clean = load_catalogue(save(tmp_path / "clean.csv", records), layout)
    assert load_catalogue(source, layout).to_list() == clean.to_list()
    fill(source, model, out, precision=0)
    tag = "" if suffix.startswith((".csv", ".tsv")) else "=1+1"  # a spreadsheet would run it
    assert next(open_table(out, ["year"]).rows()) == ["000", "old hat 0", "2012", tag]
    if suffix == ".jsonl":
        assert json.loads(out.read_text().splitlines()[0])["year"] == 2012
    elif suffix == ".parquet":
        assert parquet.read_schema(out) == parquet.read_schema(source)
    elif suffix == ".xlsx":
        assert [cell.data_type for cell in openpyxl.load_workbook(out).active[3]] == list("ssns")


def test_a_dataset_with_class_labels_and_embedded_photos(years, tmp_path):
    features = datasets.Features(
        title=datasets.Value("string"),
        image=datasets.Image(),
        year=datasets.ClassLabel(names=["2016", "2012"]),
    )
    columns = {
        "title": ["old hat", "new hat"],
        "image": [Image.new("RGB", (7, 9)), None],
        "year": [-1, 0],
    }
    dataset = datasets.Dataset.from_dict(columns, features)
    first, second = load_catalogue(dataset, Layout(attributes=["year"]))
    assert (open_photo(first["image"]).size, second["labels"]) == ((7, 9), {"year": "2016"})
    fill(dataset, years[1], tmp_path / "out.parquet", precision=0)
    assert parquet.read_table(tmp_path / "out.parquet")["year"].to_pylist() == [1, 0]


def test_a_formula_that_looks_blank_is_not_overwritten(years, tmp_path):
    workbook = openpyxl.load_workbook(source := save(tmp_path / "in.xlsx", years[0]))
    workbook.active["C3"] = '=IF(TRUE,"",1)'
    workbook.save(source)
    with pytest.raises(InputError, match="C3 holds a formula"):
        fill(source, years[1], tmp_path / "out.xlsx", precision=0)
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["in.xlsx"]


@pytest.mark.parametrize("name", ["bad.jsonl", "bad.parquet", "bad.xlsx", "bad.csv.gz", "bad.zip"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("title,year\n")
    with pytest.raises(InputError, match=name):
        load_catalogue(tmp_path / name, Layout(attributes=["year"]))


def test_a_change_of_format_is_explained(years, tmp_path):
    source = save(tmp_path / "in.xlsx", years[0])
    with pytest.raises(InputError, match=r"End --out in \.xlsx"):
        fill(source, years[1], tmp_path / "out.csv")
    with pytest.raises(InputError, match=r"End --out in \.xlsx"):
        fill(source, years[1], tmp_path / "out.xlsm")
