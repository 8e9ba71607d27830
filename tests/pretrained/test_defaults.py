"""The real default encoders, which the other tests replace. `make model-test` runs these."""

import json

import pandas as pd
import pytest

from mm_attr import (
    Layout,
    Recipe,
    evaluate,
    evaluate_search,
    fill,
    load_catalogue,
    train,
    train_search,
)
from mm_attr.catalogue.splits import validation_split
from mm_attr.workflows.demo import drawings


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))


def test_mobilenet_tells_garments_apart(tmp_path):
    products = load_catalogue(drawings.draw_catalogue(tmp_path, 200), drawings.LAYOUT)
    train(validation_split(products), tmp_path / "model", recipe=Recipe(inputs="image", epochs=8))
    new = drawings.draw_catalogue(tmp_path / "new", 60, seed=1)
    assert evaluate(new, tmp_path / "model")["attribute_accuracy"]["type"] > 0.8  # chance is 1 in 7


def test_the_matcher_reads_photos_and_titles_with_no_labels(tmp_path):
    shop = drawings.draw_catalogue(tmp_path, 30, labelled=0)
    lists = {"type": drawings.GARMENTS, "colour": drawings.COLOURS}
    lines = [f"{name},{value}\n" for name, values in lists.items() for value in values]
    (tmp_path / "values.csv").write_text("".join(["attribute,value\n", *lines]))
    train(shop, tmp_path / "model", Layout(values=tmp_path / "values.csv"))
    new = drawings.draw_catalogue(tmp_path / "new", 40, seed=1)
    assert evaluate(new, tmp_path / "model", inputs="text")["attribute_accuracy"]["type"] > 0.6
    assert evaluate(new, tmp_path / "model", inputs="image")["attribute_accuracy"]["colour"] > 0.6


def test_spanish_titles_find_english_values(tmp_path):
    titles = ["Vestido rojo de verano", "Zapatos negros de cuero", "Sombrero verde de paja"]
    (tmp_path / "values.csv").write_text("attribute,value\ntype,Dress\ntype,Shoes\ntype,Hat\n")
    layout = Layout(values=tmp_path / "values.csv")
    filled = fill(pd.DataFrame({"title": titles}), None, None, layout, precision=0)
    assert list(filled["type"]) == ["Dress", "Shoes", "Hat"]


def test_search_on_large_photos_reads_dinov2(tmp_path, monkeypatch):
    monkeypatch.setattr(drawings, "SIZE", (160, 200))
    train_search(drawings.draw_catalogue(tmp_path, 120), model := tmp_path / "model")
    assert json.loads((model / "pretrained" / "config.json").read_text())["model_type"] == "dinov2"
    scores = evaluate_search(drawings.draw_catalogue(tmp_path / "new", 40, seed=1), model)
    assert scores["photo_recall"]["5"] > 4 * scores["baselines"]["random"]["photo_recall"]["5"]


def test_the_extractor_copies_a_new_brand_and_size():
    brands = ["Folgers", "Lavazza", "Peet's", "Illy", "Nescafe", "Kicking Horse", "Tim Hortons"]
    titles = [f"{brand} Ground Coffee, {8 + size}oz Bag" for size, brand in enumerate(brands)]
    sizes = [f"{8 + size} oz" for size in range(6)]
    rows = pd.DataFrame({"title": titles, "brand": [*brands[:6], ""], "size": [*sizes, ""]})
    filled = fill(rows, None, None, Layout(["brand", "size"]), precision=0)
    assert list(filled.iloc[-1])[1:] == ["Tim Hortons", "14 oz"]
