"""The default model of a small catalogue, as a Hugging Face object."""

import shutil
from dataclasses import replace

import pytest
import torch
from support import TINY, read_products
from transformers import TrainingArguments

from mm_attr import (
    AttributePredictor,
    AttributeProcessor,
    AttributeTrainer,
    MultimodalSequentialForAttributes,
    Recipe,
    audit,
    evaluate,
    export_onnx,
    load_catalogue,
    train,
)
from mm_attr.attributes.training import members
from mm_attr.attributes.training.matcher import pretrained
from mm_attr.attributes.training.presets import PRESETS
from mm_attr.catalogue.sources import open_source
from mm_attr.errors import InputError
from mm_attr.workflows.demo import drawings


@pytest.fixture(scope="module")
def requests(fresh_catalogue):
    rows = read_products(fresh_catalogue)[:12]
    return [{"title": r["title"], "image": fresh_catalogue.parent / r["image"]} for r in rows]


@pytest.fixture(scope="module")
def folder(catalogue, tmp_path_factory):
    train(catalogue, out := tmp_path_factory.mktemp("matcher"), drawings.LAYOUT)
    return out


def assert_same(first, second, within=0.02):
    for one, other in zip(first, second, strict=True):
        assert one.values == other.values
        assert one.confidences == pytest.approx(other.confidences, abs=within)


def generated(folder, requests):
    model = MultimodalSequentialForAttributes.from_pretrained(folder)
    processor = AttributeProcessor.from_pretrained(folder)
    inputs = processor(text=[r["title"] for r in requests], images=[r["image"] for r in requests])
    return processor.batch_decode(model.generate(**inputs))


def test_it_learns_without_a_network_and_generate_agrees(folder, fresh_catalogue, requests):
    predictor = AttributePredictor.from_pretrained(folder)
    assert not predictor.model.config.network
    assert evaluate(fresh_catalogue, folder)["attribute_accuracy"]["type"] > 0.95
    assert generated(folder, requests) == [p.values for p in predictor.predict_many(requests)]


def test_a_saved_model_is_whole_without_its_encoders_and_holds_no_text(
    catalogue, requests, tmp_path
):
    text = shutil.copytree(pretrained.ENGLISH_ENCODER, tmp_path / "secret-text")
    photo = shutil.copytree(pretrained.PHOTO_ENCODER, tmp_path / "secret-photo")
    recipe = Recipe(text_encoder=str(text), photo_encoder=str(photo))
    learnt, _ = members.learn(open_source(catalogue, drawings.LAYOUT), recipe, tmp_path)
    learnt.save_pretrained(tmp_path / "model")
    for encoder in (text, photo):
        shutil.rmtree(encoder)
    loaded = AttributePredictor.from_pretrained(tmp_path / "model")
    assert_same(learnt.predict_many(requests), loaded.predict_many(requests), 1e-5)
    saved = b"".join(file.read_bytes() for file in (tmp_path / "model").iterdir())
    assert b"secret" not in saved
    assert read_products(catalogue)[0]["title"].encode() not in saved


@pytest.mark.parametrize(("native", "dtype"), [("bf16", torch.bfloat16), (None, torch.float32)])
def test_the_encoders_compute_in_what_the_loading_machine_has(folder, monkeypatch, native, dtype):
    monkeypatch.setattr("mm_attr.encoders.weights.half_precision", lambda: native)
    matcher = MultimodalSequentialForAttributes.from_pretrained(folder).encoder.matcher
    assert {weight.dtype for weight in matcher.parameters()} == {dtype}
    assert matcher.scorers[0].duals.dtype == torch.float32


def test_a_product_depends_neither_on_its_batch_nor_on_the_cache(folder, requests):
    predictor = AttributePredictor.from_pretrained(folder)
    mixed = [*requests, {"title": "navy vest"}, {"image": requests[0]["image"]}]
    together = list(predictor.predict_many(mixed))
    assert [p.evidence for p in together[-3:]] == ["both", "text", "image"]
    assert_same(together, predictor.predict_many(mixed, batch_size=1))
    assert_same(together, predictor.predict_many(mixed, cached=True))


def test_a_given_value_is_kept_and_informs_the_chain(folder):
    values = AttributePredictor.from_pretrained(folder).predict("cotton", known={"type": "Skirt"})
    assert (values["category"], values["type"]) == ("Bottoms", "Skirt")


def test_further_photos_count_up_to_the_limit(folder, requests):
    def confidence(*rows):
        (found,) = predictor.predict_many([{"image": [requests[row]["image"] for row in rows]}])
        return found.confidences

    predictor = AttributePredictor.from_pretrained(folder)
    assert confidence(0) != confidence(0, 1, 2) != confidence(0, 1, 2, 3) == confidence(*range(6))


def test_what_only_the_network_has_names_the_preset(folder, tmp_path):
    model = MultimodalSequentialForAttributes.from_pretrained(folder)
    with pytest.raises(InputError, match="--preset fast"):
        model(input_ids=torch.ones(1, 1, dtype=torch.long), output_attentions=True)
    with pytest.raises(InputError, match="--preset fast"):
        AttributeTrainer(model, TrainingArguments(str(tmp_path)), processing_class=None)


def test_an_export_runs_the_encoders_in_onnx(folder, requests, tmp_path):
    export_onnx(folder, tmp_path / "export")
    exported, plain = map(AttributePredictor.from_pretrained, (tmp_path / "export", folder))
    assert exported.backend.name == "onnx-float32"
    values = [[p.values["type"] for p in each.predict_many(requests)] for each in (exported, plain)]
    assert values[0] == values[1]


def test_an_audit_puts_a_wrong_label_first(catalogue, tmp_path):
    lines = catalogue.read_text().splitlines()
    row = next(n for n, line in enumerate(lines) if ",Dresses,Dress," in line)
    lines[row] = lines[row].replace(",Dresses,Dress,", ",,Shorts,")
    (tmp_path / "shop.csv").write_text("\n".join(lines))
    layout, recipe = replace(drawings.LAYOUT, attributes=["type"]), Recipe(inputs="text")
    first, *_ = audit(tmp_path / "shop.csv", tmp_path / "suspects.csv", layout, recipe)
    assert (first.id, first.suggestion) == (f"{row:04}", "Dress")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "few-shot", "epochs": 2}, "no use for --epochs"),
        ({"preset": "fast", "text_encoder": "a/b"}, "no use for --text-encoder"),
        ({"epochs": 2, "photo_encoder": "a/b"}, "--epochs builds the network"),
    ],
)
def test_an_option_of_a_member_that_is_not_built_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Recipe(**options)


@pytest.fixture
def large(backbone, monkeypatch):
    """Makes the drawn catalogue count as a large one, for a network that barely learns."""
    small = replace(PRESETS["fast"], backbone=backbone, config=PRESETS["fast"].config | TINY)
    monkeypatch.setitem(PRESETS, "fast", small)
    monkeypatch.setattr("mm_attr.attributes.training.recipe.FAST_MAX_EPOCHS", 1)
    monkeypatch.setattr("mm_attr.attributes.training.recipe.LINEAR_MEMBER_MAX_ROWS", 0)
    monkeypatch.setattr(members, "SMALL_CATALOGUE", 0)


@pytest.mark.usefixtures("large")
def test_a_network_that_adds_nothing_is_not_saved(catalogue, tmp_path):
    train(
        catalogue,
        tmp_path / "model",
        replace(drawings.LAYOUT, attributes=["type"]),
        Recipe(inputs="text"),
    )
    assert not AttributePredictor.from_pretrained(tmp_path / "model").model.config.network
    assert evaluate(catalogue, tmp_path / "model")["split"] == "validation"


@pytest.mark.usefixtures("large")
def test_both_members_work_as_one_model(
    catalogue, fresh_catalogue, requests, tmp_path, monkeypatch
):
    for gain in ("MIN_MEMBER_GAIN", "MIN_TRIAL_GAIN"):
        monkeypatch.setattr(members, gain, -1)
    train(catalogue, tmp_path / "model", drawings.LAYOUT)
    predictor = AttributePredictor.from_pretrained(tmp_path / "model")
    assert predictor.model.config.network
    assert predictor.model.config.matcher
    assert evaluate(fresh_catalogue, predictor)["attribute_accuracy"]["type"] > 0.95
    values = [p.values for p in predictor.predict_many(requests)]
    assert generated(tmp_path / "model", requests) == values
    export_onnx(predictor, tmp_path / "export")
    trainer = AttributeTrainer(
        predictor.model,
        TrainingArguments(str(tmp_path / "tuned"), max_steps=1, report_to="none"),
        processing_class=predictor.processor,
        train_dataset=load_catalogue(fresh_catalogue, drawings.LAYOUT),
    )
    assert trainer.train().training_loss > 0
    exported = AttributePredictor.from_pretrained(tmp_path / "export").predict_many(requests)
    assert [p.values["type"] for p in exported] == [each["type"] for each in values]


@pytest.mark.usefixtures("large")
def test_a_matcher_that_gains_too_little_is_not_saved(catalogue, tmp_path, monkeypatch):
    monkeypatch.setattr(members, "MIN_ENCODER_GAIN", 1)
    train(catalogue, tmp_path / "model", drawings.LAYOUT)
    assert not AttributePredictor.from_pretrained(tmp_path / "model").model.config.matcher


@pytest.mark.parametrize(("attribute", "inputs"), [("type", "text"), ("colour", "both")])
def test_photos_are_left_out_where_the_text_says_it_all(
    catalogue, tmp_path, monkeypatch, attribute, inputs
):
    monkeypatch.setattr(members, "TRIAL_PHOTOS", 150)
    monkeypatch.setattr(members, "MIN_TRIAL_ROWS", 50)
    train(catalogue, tmp_path / "model", replace(drawings.LAYOUT, attributes=[attribute]))
    assert AttributePredictor.from_pretrained(tmp_path / "model").model.config.inputs == inputs
