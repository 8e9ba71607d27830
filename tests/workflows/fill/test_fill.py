import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from support import read_products, read_rows, write_rows

from mm_attr import InputError, Layout, Recipe
from mm_attr import fill as fill_when_sure
from mm_attr.workflows.demo.drawings import GARMENTS

fill = partial(fill_when_sure, precision=0)

HEADER = ["title", "image", "category", "type", "colour", "pattern"]


@pytest.fixture
def fill_rows(predictor, tmp_path):
    def run(*rows, header=HEADER):
        source = write_rows(tmp_path / "products.csv", [header, *rows])
        summary = fill(source, predictor, tmp_path / "filled.csv")
        return read_products(tmp_path / "filled.csv"), summary

    return run


def test_the_command_fills_every_blank_and_nothing_else(
    command, model_folder, fresh_catalogue, tmp_path
):
    arguments = ["--model", model_folder, "--out", tmp_path / "f.csv", "--precision", 0]
    printed = command("fill", fresh_catalogue, *arguments)
    before, after = read_products(fresh_catalogue), read_products(tmp_path / "f.csv")
    blanks = sum(cell == "" for row in before for cell in row.values())
    assert f"60 products: filled {blanks} cells, left 0 for review" in printed
    for old, new in zip(before, after, strict=True):
        assert all(new[name] == cell if cell else new[name] for name, cell in old.items())
        assert new["category"] == GARMENTS[new["type"]][0]


@pytest.mark.parametrize("seed", range(6))
def test_any_table_differs_only_in_its_blank_attribute_cells(predictor, tmp_path, seed):
    generator = random.Random(seed)
    cells = [
        "",
        "  ",
        "NA",
        "007",
        "a,b;c",
        'say "hi"',
        "two\nlines",
        "bare\rreturn",
        "=1+1",
        "é\t",
    ]
    rows = [["notes", "colour", "title", "type", "category", "pattern"]]
    rows += [generator.choices(cells, k=6) for _ in range(40)]
    delimiter = ",;\t"[seed % 3]
    source = write_rows(tmp_path / "in.csv", rows, delimiter=delimiter)
    if seed >= 3:
        source.write_bytes(source.read_bytes().replace(b"\r\n", b"\n"))
    fill(source, predictor, tmp_path / "out.csv")
    for old, new in zip(rows, read_rows(tmp_path / "out.csv", delimiter=delimiter), strict=True):
        changed = [i for i, pair in enumerate(zip(old, new, strict=True)) if pair[0] != pair[1]]
        assert all(i not in (0, 2) and not old[i].strip() for i in changed)


def test_the_files_style_is_kept_and_absent_columns_are_appended(predictor, tmp_path):
    source = tmp_path / "in.csv"
    source.write_bytes(
        "\ufeffExport\r\nTitle;type;colour;pattern\r\n\r\nvest;;Red;Plain\r\n".encode()
    )
    fill(source, predictor, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().decode() == (
        "\ufeffExport\r\nTitle;type;colour;pattern;category\r\n\r\nvest;Vest;Red;Plain;Tops\r\n"
    )


def test_products_with_one_input_or_none(fill_rows, fresh_catalogue, tmp_path):
    known = next(row for row in read_products(fresh_catalogue) if row["colour"])
    (tmp_path / "bad.jpg").write_text("not a photo")
    (photo_only, bad_photo, nothing), summary = fill_rows(
        ["", fresh_catalogue.parent / known["image"], "", "", "", ""],
        ["Slim red linen chinos", "bad.jpg", "", "", "", ""],
        ["", "", "", "", "Red", ""],
    )
    assert photo_only["colour"] == known["colour"]
    assert bad_photo["type"] == "Trousers"
    assert (nothing["type"], nothing["colour"]) == ("", "Red")
    assert summary.problems.counts == {
        "no text": 1,
        "unusable photo": 1,
        "nothing to predict from": 1,
    }


def test_unseen_and_contradictory_cells_are_kept_and_reported(fill_rows):
    (unseen, clash), summary = fill_rows(
        ["Slim linen chinos", "", "", "", "Mauve", ""],
        ["Slim red linen chinos", "", "Tops", "Skirt", "", ""],
    )
    assert (unseen["type"], unseen["colour"]) == ("Trousers", "Mauve")
    assert (clash["category"], clash["type"], clash["colour"]) == ("Tops", "Skirt", "Red")
    assert summary.problems.counts == {"no photo": 2, "unseen value": 1, "contradiction": 1}


def test_missing_photos_stop_early_and_say_where(predictor, fresh_catalogue, tmp_path):
    moved, out = shutil.copy(fresh_catalogue, tmp_path), tmp_path / "out.csv"
    with pytest.raises(InputError, match=f"{tmp_path}/images\\..*--image-root"):
        fill(moved, predictor, out)
    assert not out.exists()
    assert not fill(
        moved, predictor, out, Layout(image_root=fresh_catalogue.parent)
    ).problems.counts
    assert not fill(moved, predictor, out, inputs="text").problems.counts


def test_the_input_is_never_overwritten(predictor, fresh_catalogue, tmp_path):
    (tmp_path / "alias.csv").symlink_to(fresh_catalogue)
    with pytest.raises(InputError, match="is an input"):
        fill(fresh_catalogue, predictor, tmp_path / "alias.csv")


def test_an_interruption_leaves_the_old_output(predictor, fresh_catalogue, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(predictor.backend, "search", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fill(fresh_catalogue, predictor, tmp_path / "out.csv", overwrite=True)
    assert [path.read_text() for path in tmp_path.glob("[!.]*")] == ["old"]


def test_an_unknown_attribute_is_named(predictor):
    with pytest.raises(InputError, match=r"no attribute 'size'\. It has: category"):
        predictor.predict("tee", known={"size": "M"})


def test_a_description_is_not_read_by_a_model_trained_without_one(fill_rows):
    (row,), _ = fill_rows(["Slim linen chinos", "skirt " * 20], header=["title", "description"])
    assert row["type"] == "Trousers"


def test_nan_from_pandas_is_a_blank(predictor):
    nan = float("nan")
    assert predictor.predict("red tee", nan, {"colour": nan}) == predictor.predict("red tee")


def test_batches_that_run_at_once_keep_their_order_and_the_callers_threads(predictor):
    products = [{"title": title} for title in ("tee", "skirt", "chinos", "dress", "vest") * 5]
    expected = [prediction.values for prediction in predictor.predict_many(products)]
    torch.set_num_threads(2)
    try:
        assert [each.values for each in predictor.predict_many(products, batch_size=3)] == expected
        assert ThreadPoolExecutor(1).submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(1)


def test_a_recipes_inputs_count(catalogue, model_folder, tiny_recipe, tmp_path):
    arguments = catalogue, None, tmp_path / "out.csv", Layout(["type"]), tiny_recipe(inputs="text")
    assert set(fill(*arguments).contexts["type"]) == {"text"}
    assert json.loads((tmp_path / "out.model" / "config.json").read_text())["inputs"] == "text"
    with pytest.raises(InputError, match="recipe's inputs"):
        fill(*arguments, inputs="image")
    summary = fill(catalogue, model_folder, tmp_path / "other.csv", recipe=Recipe(inputs="image"))
    assert summary.usual_context("type").startswith("image")
