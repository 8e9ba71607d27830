"""The one training recipe, behind `mm-attr train`, `examples/train.py` and `mm_attr.train`."""

import hashlib
import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list
from datasets import Dataset, concatenate_datasets
from PIL import Image
from transformers import set_seed

from mm_attr.data.layout import Layout
from mm_attr.data.photo_supply import check_photos, download_photos, sample_photos
from mm_attr.data.products import column_batches, content_digest, label_names, labelled_digest
from mm_attr.data.sources import Source, load_splits
from mm_attr.errors import InputError
from mm_attr.features.extraction import FeatureExtractor
from mm_attr.models.heads import HEADS
from mm_attr.problems import Problems
from mm_attr.training import output
from mm_attr.training.assembly import assemble
from mm_attr.training.collator import AttributeCollator
from mm_attr.training.linear_member import add_linear_member
from mm_attr.training.processes import start_processes
from mm_attr.training.recipe import Recipe
from mm_attr.training.trainer import AttributeTrainer

logger = logging.getLogger(__name__)

# Below this many rows the held-out tenth is worth a second run, which takes about a minute.
REFIT_BELOW_ROWS = 3000


def train(
    catalogue: Source,
    out: str | os.PathLike[str],
    layout: Layout | None = None,
    recipe: Recipe | None = None,
) -> dict[str, Any]:
    """Train a model into the folder `out`, and return its validation scores.

    `catalogue` is a CSV file, a corpus, or the result of a loader. After an interruption, the
    same call resumes from the last checkpoint.
    """
    out, layout, recipe = Path(out), layout or Layout(), recipe or Recipe()
    output.check_output_folder(out)
    state = start_processes()
    with state.local_main_process_first():
        source = load_splits(catalogue, layout)
        parts = {
            name: part for name, part in source.parts.items() if name in ("train", "validation")
        }
        attributes, path = label_names(parts["train"])
        HEADS[recipe.head].check_path(path)
        recipe, photos = _settle_inputs(parts["train"], recipe)
        if photos:
            problems = Problems()
            parts = {name: download_photos(part, problems) for name, part in parts.items()}
            problems.log_totals()
    logger.info("Rows: %s.", ", ".join(f"{len(part):,} {name}" for name, part in parts.items()))

    trainer = _fit(parts, photos, recipe, out, layout.corpus)
    blend, scores = None, {}
    if "validation" in parts:
        if recipe.adds_linear_member(len(parts["train"])):
            blend = add_linear_member(trainer, trainer.eval_dataset)
        trainer.evaluate()
        scores = trainer.model.config.scores["validation"]
    is_small = source.whole is not None and len(parts["train"]) < REFIT_BELOW_ROWS
    refit = is_small and recipe.caches_features
    if refit:
        logger.info("The catalogue is small, so the final model learns from every labelled row.")
        everything = {"train": concatenate_datasets(list(parts.values()))}
        trainer = _fit(everything, photos, recipe, out, layout.corpus)
        if blend:
            add_linear_member(trainer, blend)

    config = trainer.model.config
    config.scores = {"validation": scores} if scores else None
    config.catalogue = {
        "layout": replace(source.layout, attributes=attributes, path=path).to_saved(),
        "digest": source.whole and labelled_digest(source.whole),
    }
    config.recipe = _describe_run(trainer, recipe) | {"corpus": layout.corpus, "refit": refit}
    state.wait_for_everyone()
    if state.is_main_process:
        output.install_model(trainer.model, trainer.processing_class, out)
        logger.info("The model is in %s.", out)
    state.wait_for_everyone()
    return scores


def _settle_inputs(products: Dataset, recipe: Recipe) -> tuple[Recipe, list[Image.Image]]:
    """Narrow the inputs to those that the catalogue has, and return a sample of its photos."""
    photos = [] if recipe.inputs == "text" else check_photos(sample_photos(products))
    has_text = recipe.inputs != "image" and any(map(any, column_batches(products, "text")))
    if not photos and not has_text:
        wanted = {"both": "text or a usable photo", "text": "text", "image": "a usable photo"}
        raise InputError(f"No training row has {wanted[recipe.inputs]}. Check --title and --image.")
    inputs = "both" if photos and has_text else "image" if photos else "text"
    if inputs != recipe.inputs:
        logger.warning("The catalogue has only one kind of input, so training uses %s.", inputs)
    return replace(recipe, inputs=inputs), photos


def _fit(
    parts: dict[str, Dataset],
    photos: list[Image.Image],
    recipe: Recipe,
    out: Path,
    corpus: str | None,
) -> AttributeTrainer:
    processes = start_processes().num_processes
    set_seed(recipe.seed)
    model, processor = assemble(parts["train"], photos, recipe)
    collator = AttributeCollator(processor, recipe.inputs, augment=recipe.augments)
    if model.encoder.image and recipe.caches_features:
        extractor, problems = FeatureExtractor(model.encoder.image.backbone, processor), Problems()
        parts = {name: extractor.add_keys(part, problems) for name, part in parts.items()}
        problems.log_totals()
        collator.cache = extractor.cache

    # Checkpoints are resumed only by a run with the same data and choices.
    identity = repr([recipe, processes, *map(content_digest, parts.values())])
    (fingerprint,) = broadcast_object_list([hashlib.sha256(identity.encode()).hexdigest()[:12]])
    run = output.run_folder(out, fingerprint)
    arguments = recipe.training_arguments(
        run, len(parts["train"]), processes, validates="validation" in parts, corpus=corpus
    )
    trainer = AttributeTrainer(
        model,
        arguments,
        processing_class=processor,
        data_collator=collator,
        train_dataset=parts["train"],
        eval_dataset=parts.get("validation"),
        callbacks=recipe.callbacks(arguments),
    )
    if checkpoint := output.last_checkpoint(run):
        logger.info("Resuming from %s.", checkpoint)
    trainer.train(resume_from_checkpoint=checkpoint)
    return trainer


def _describe_run(trainer: AttributeTrainer, recipe: Recipe) -> dict[str, Any]:
    arguments = trainer.args
    return {
        "preset": recipe.preset,
        "seed": recipe.seed,
        "rows": len(trainer.train_dataset),
        "epochs": round(trainer.state.epoch, 2),
        "batch_size": arguments.train_batch_size * arguments.world_size,
        "learning_rate": arguments.learning_rate,
        "processes": arguments.world_size,
        "mixed_precision": trainer.accelerator.mixed_precision,
    }
