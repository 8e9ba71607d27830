import shutil

import pytest
import torch
from PIL import Image
from support import FIXTURES, read_products
from transformers import pipeline

from mm_attr import AttributePredictor, export_onnx, load_catalogue
from mm_attr.attributes.training.assembly import assemble
from mm_attr.attributes.training.schema_inference import infer_schema
from mm_attr.workflows.demo.drawings import LAYOUT

MODEL = FIXTURES / "format-1" / "model"


@pytest.fixture(scope="module")
def products(fresh_catalogue):
    """Titles of several lengths, and some products with no title, no photo or a known value."""
    return [
        {
            "title": row["title"] * (number % 4),
            "image": fresh_catalogue.parent / row["image"] if number % 3 else None,
            "known": {"type": row["type"]} if number % 5 == 0 else None,
        }
        for number, row in enumerate(read_products(fresh_catalogue))
    ]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    export_onnx(MODEL, folder := tmp_path_factory.mktemp("onnx"))
    return folder


def assert_same_predictions(model, exported, products):
    original, copy = map(AttributePredictor.from_pretrained, (model, exported))
    assert copy.backend.name == "onnx-float32"
    for batch in (products, products[1:2]):
        for old, new in zip(original.predict_many(batch), copy.predict_many(batch), strict=True):
            assert new.values == old.values
            assert new.confidences == pytest.approx(old.confidences, abs=1e-3)


def test_a_float_export_gives_the_same_chains(exported, products):
    assert_same_predictions(MODEL, exported, products)
    assert (
        pipeline("product-attributes", model=str(exported)).predictor.backend.name == "onnx-float32"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"head": "multiclass", "inputs": "text"},
        {"head": "self-attentive", "inputs": "image"},
        {
            "preset": "paper",
            "config": {"hidden_size": 16, "encoder_layers": 3, "decoder_layers": 3},
        },
    ],
)
def test_other_models_export_too(catalogue, tiny_recipe, products, tmp_path, options):
    rows, photos = (
        load_catalogue(catalogue, LAYOUT),
        [Image.effect_noise((112, 144), 50).convert("RGB")] * 2,
    )
    torch.manual_seed(0)
    predictor = AttributePredictor(
        *assemble(infer_schema(rows), rows, photos, tiny_recipe(**options))
    )
    predictor.save_pretrained(tmp_path / "model")
    export_onnx(tmp_path / "model", tmp_path / "onnx")
    assert_same_predictions(tmp_path / "model", tmp_path / "onnx", products[:12])


def test_an_export_never_replaces_a_trained_model(command, tmp_path):
    other = shutil.copytree(MODEL, tmp_path / "other")
    assert "not an export" in command("export", MODEL, "--out", other, fails=True)


def test_graphs_of_other_weights_are_never_used(exported, tmp_path):
    model = AttributePredictor.from_pretrained(shutil.copytree(exported, tmp_path / "m")).model
    model.readout.output.weight.data += 1
    model.save_pretrained(tmp_path / "m")
    assert AttributePredictor.from_pretrained(tmp_path / "m").backend.name == "pytorch"


def test_int8_is_calibrated_on_a_catalogue(command, catalogue, products, tmp_path, monkeypatch):
    monkeypatch.setattr("mm_attr.attributes.export.quantise.MIN_WEIGHTS", 1000)
    arguments = ["export", MODEL, "--out", tmp_path, "--int8"]
    assert "--catalogue" in command(*arguments, fails=True)
    command(*arguments, "--catalogue", catalogue)
    assert b"QuantizeLinear" in (tmp_path / "onnx" / "next_step.onnx").read_bytes()
    old, new = (
        AttributePredictor.from_pretrained(m).predict_many(products) for m in (MODEL, tmp_path)
    )
    assert sum(a.values == b.values for a, b in zip(old, new, strict=True)) > 0.85 * len(products)
