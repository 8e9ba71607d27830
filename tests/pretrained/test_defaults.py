"""The real default encoders, which the other tests replace. `make model-test` runs these."""

import json

import pytest

from mm_attr import Recipe, evaluate, evaluate_search, load_catalogue, train, train_search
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


def test_search_on_large_photos_reads_dinov2(tmp_path, monkeypatch):
    monkeypatch.setattr(drawings, "SIZE", (160, 200))
    train_search(drawings.draw_catalogue(tmp_path, 120), model := tmp_path / "model")
    assert json.loads((model / "pretrained" / "config.json").read_text())["model_type"] == "dinov2"
    scores = evaluate_search(drawings.draw_catalogue(tmp_path / "new", 40, seed=1), model)
    assert scores["photo_recall"]["5"] > 4 * scores["baselines"]["random"]["photo_recall"]["5"]
