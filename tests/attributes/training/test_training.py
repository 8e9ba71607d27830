import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from support import read_rows, write_rows
from transformers import TrainerCallback, TrainingArguments, get_scheduler

from mm_attr import (
    AttributePredictor,
    AttributeTrainer,
    InputError,
    Recipe,
    evaluate,
    load_catalogue,
    train,
)
from mm_attr.catalogue.splits import validation_split
from mm_attr.workflows.demo.drawings import LAYOUT


@pytest.fixture(scope="module")
def splits(catalogue):
    return validation_split(load_catalogue(catalogue, LAYOUT))


def weights(folder):
    return load_file(folder / "model.safetensors")


def add_callback(monkeypatch, callback):
    usual = Recipe.callbacks
    monkeypatch.setattr(Recipe, "callbacks", lambda *args: [*usual(*args), callback])


def test_a_model_folder_holds_no_pickle_path_or_product(model_folder, catalogue):
    files = list(model_folder.glob("[!.]*"))
    assert {file.suffix for file in files} == {".json", ".safetensors", ".model", ".md"}
    assert json.loads((model_folder / "config.json").read_text())["format_version"] == 2
    for secret in (str(model_folder.parent), read_rows(catalogue)[1][1]):
        assert not any(
            secret.encode() in file.read_bytes()
            for file in model_folder.rglob("*")
            if file.is_file()
        )


def test_resuming_after_a_kill_gives_the_uninterrupted_model(
    splits, tiny_recipe, tmp_path, monkeypatch
):
    class Kill(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            steps.append(state.global_step)
            if len(steps) == 11:
                raise KeyboardInterrupt

    recipe, out, steps = tiny_recipe(epochs=3), tmp_path / "killed", []
    train(splits, tmp_path / "whole", recipe=recipe)
    add_callback(monkeypatch, Kill())
    with pytest.raises(KeyboardInterrupt):
        train(splits, out, recipe=recipe)
    (run,) = (out / "checkpoints").iterdir()
    checkpoint = AttributePredictor.from_pretrained(run / "checkpoint-9")
    assert checkpoint.predict("tee")["type"]
    assert checkpoint.model.config.scores["validation"]["rows"] == len(splits["validation"])
    (run / "checkpoint-12").mkdir()  # as a kill while saving would leave it
    train(splits, out, recipe=recipe)
    assert steps[10:12] == [11, 10]
    torch.testing.assert_close(weights(out), weights(tmp_path / "whole"))
    assert not (out / "checkpoints").exists()


def test_training_stops_early_and_keeps_the_best(splits, tiny_recipe, tmp_path, monkeypatch):
    class Sabotage(TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            if state.global_step > 3 * args.eval_steps:
                for name, weight in model.named_parameters():
                    if name.startswith("readout"):
                        weight.data.zero_()

        def on_evaluate(self, *_, metrics, **__):
            history.append(metrics["eval_chain_accuracy"])

    history = []
    monkeypatch.setattr(Recipe, "adds_linear_member", lambda *_: False)
    add_callback(monkeypatch, Sabotage())
    scores = train(splits, tmp_path, recipe=tiny_recipe(epochs=20))
    assert len(history) <= 3 + Recipe().defaults.patience
    assert scores["chain_accuracy"] == max(history) > history[-1]
    assert evaluate(splits, tmp_path)["chain_accuracy"] == max(history)


@pytest.mark.parametrize("finetune", [False, True])
def test_the_backbone_changes_only_when_fine_tuned(
    finetune, splits, backbone, tiny_recipe, tmp_path
):
    train(splits, tmp_path, recipe=tiny_recipe(finetune_backbone=finetune))
    original = load_file(backbone.removeprefix("local-dir:") + "/model.safetensors")
    saved = {
        k.removeprefix("encoder.image.backbone.network."): v for k, v in weights(tmp_path).items()
    }
    assert torch.equal(saved["conv1.0.weight"], original["conv1.0.weight"]) != finetune
    assert torch.equal(saved["bn1.running_mean"], original["bn1.running_mean"])


def test_bf16_trains(splits, tiny_recipe, tmp_path, monkeypatch):
    class Watch(TrainerCallback):
        def on_train_begin(self, *_, model, **__):
            model.readout.output.register_forward_hook(lambda *call: types.add(call[2].dtype))

    types = set()
    add_callback(monkeypatch, Watch())
    scores = train(splits, tmp_path, recipe=tiny_recipe(mixed_precision="bf16", epochs=10))
    assert types == {torch.bfloat16, torch.float32}  # training, and then calibration
    assert scores["attribute_accuracy"]["type"] > 0.6


def test_the_paper_preset_crops_training_photos_only(splits, tiny_recipe, tmp_path, monkeypatch):
    class Watch(TrainerCallback):
        def on_evaluate(self, *_, train_dataloader, eval_dataloader, **__):
            for loader in (train_dataloader, eval_dataloader):
                first, second = (loader.collate_fn([splits["train"][0]]) for _ in range(2))
                assert first["pixel_values"].shape == (1, 3, 224, 224)
                repeats.append(torch.equal(first["pixel_values"], second["pixel_values"]))

    repeats = []
    add_callback(monkeypatch, Watch())
    train(splits, tmp_path, recipe=tiny_recipe(preset="paper", epochs=0.2))
    assert repeats[:2] == [False, True]


def test_the_papers_schedule(tmp_path):
    recipe = Recipe(preset="paper")
    args = recipe.training_arguments(tmp_path, 1000, 1, validates=True)
    assert (args.train_batch_size, args.adam_beta2, args.adam_epsilon) == (32, 0.98, 1e-9)
    assert (args.max_grad_norm, args.weight_decay) == (0, 0)
    assert recipe.callbacks(args)[0].early_stopping_patience == 3
    optimiser = torch.optim.Adam([torch.zeros(1, requires_grad=True)], args.learning_rate)
    schedule = get_scheduler(args.lr_scheduler_type, optimiser, args.get_warmup_steps(10**6))
    for step in (1, 1000, 4000, 50_000):
        expected = 1024**-0.5 * min(step**-0.5, step * 4000**-1.5)
        assert args.learning_rate * schedule.lr_lambdas[0](step) == pytest.approx(expected)

    args = recipe.training_arguments(tmp_path, 1000, 1, validates=True, corpus="amazon")
    assert (args.num_train_epochs, args.load_best_model_at_end) == (7, False)
    assert recipe.callbacks(args) == []


def test_the_trainer_works_by_hand_and_counts_unseen_labels_as_wrong(
    model_folder, splits, tmp_path
):
    loaded = AttributePredictor.from_pretrained(model_folder)
    arguments = TrainingArguments(tmp_path, use_cpu=True, per_device_eval_batch_size=7)
    trainer = AttributeTrainer(loaded.model, arguments, processing_class=loaded.processor)
    assert trainer.evaluate(splits["validation"])["eval_chain_accuracy"] > 0.5
    unseen = splits["validation"].map(lambda row: {"labels": row["labels"] | {"colour": "Mauve"}})
    metrics = trainer.evaluate(unseen)
    assert (metrics["eval_rows"], metrics["eval_chain_accuracy"]) == (len(unseen), 0)
    trainer.train_dataset = unseen
    trainer.train()
    assert loaded.model.config.scores is None  # or its card would show another model's


def test_scoring_the_training_file_uses_held_out_rows_or_refuses(
    catalogue, model_folder, tiny_recipe, tmp_path, monkeypatch
):
    with pytest.raises(InputError, match="flatter"):
        evaluate(catalogue, model_folder)
    assert evaluate(catalogue, model_folder, split="all")["rows"] > 290

    monkeypatch.setattr("mm_attr.attributes.training.members.SMALL_CATALOGUE", 0)
    held_out = train(catalogue, tmp_path, LAYOUT, tiny_recipe())
    scores = evaluate(catalogue, tmp_path)
    assert (scores["split"], scores["rows"]) == ("validation", held_out["rows"])


def test_bad_photos_are_survived_and_missing_ones_stop_the_run(
    catalogue, tiny_recipe, tmp_path, caplog
):
    moved = write_rows(tmp_path / "catalogue.csv", read_rows(catalogue)[:41])
    with pytest.raises(InputError, match=f"should be in {tmp_path}/images"):
        train(moved, tmp_path / "model", LAYOUT, tiny_recipe())
    shutil.copytree(catalogue.parent / "images", tmp_path / "images")
    (tmp_path / "images" / "0003.png").write_text("not a photo")
    train(moved, tmp_path / "model", LAYOUT, tiny_recipe())
    assert "0003.png: it is not a picture" in caplog.text
    assert (tmp_path / "model" / "model.safetensors").exists()


def test_the_linear_member_learns_what_a_barely_trained_network_cannot(
    splits, tiny_recipe, tmp_path, monkeypatch
):
    recipe = tiny_recipe(inputs="text", learning_rate=1e-6)
    blended = train(splits, tmp_path / "blended", recipe=recipe)
    assert evaluate(splits, tmp_path / "blended")["chain_accuracy"] == blended["chain_accuracy"]
    monkeypatch.setattr(Recipe, "adds_linear_member", lambda *_: False)
    alone = train(splits, tmp_path / "alone", recipe=recipe)
    assert blended["attribute_accuracy"]["type"] > 0.9 > 0.5 > alone["attribute_accuracy"]["type"]
