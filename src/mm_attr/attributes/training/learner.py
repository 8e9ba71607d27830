"""Training one model after another on parts of one catalogue."""

import hashlib
import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset, concatenate_datasets
from PIL import Image
from tqdm.auto import tqdm
from transformers import ProgressCallback, set_seed

from mm_attr.attributes.modeling.base import ENCODER_INPUTS, AttributeModel
from mm_attr.attributes.modeling.familiarity import Familiarity
from mm_attr.attributes.modeling.heads import HEADS
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.training.assembly import assemble
from mm_attr.attributes.training.checkpoints import last_checkpoint, run_folder
from mm_attr.attributes.training.collator import AttributeCollator
from mm_attr.attributes.training.linear_member import Blend, add_linear_member
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.attributes.training.schema_inference import infer_schema
from mm_attr.attributes.training.trainer import AttributeTrainer
from mm_attr.catalogue.dataset import column_batches, content_digest, label_names, spread
from mm_attr.catalogue.photos.supply import check_product_photos, download_photos
from mm_attr.catalogue.sources import Splits
from mm_attr.catalogue.splits import folds, validation_split
from mm_attr.catalogue.streams import in_chunks
from mm_attr.encoders.extraction import FeatureExtractor
from mm_attr.encoders.pixels import load_product_photo
from mm_attr.encoders.processes import from_first_process, start_processes
from mm_attr.errors import InputError
from mm_attr.schema.chain import Schema
from mm_attr.schema.problems import Problems

logger = logging.getLogger(__name__)

FAMILIAR_PRODUCTS = 4096


class _Progress(ProgressCallback):
    """Trainer's own prints its losses to standard output, whether or not anyone asked."""

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if state.is_world_process_zero and logger.isEnabledFor(logging.DEBUG):
            tqdm.write(str({name: round(value, 5) for name, value in logs.items()}), sys.stderr)


@dataclass
class Learner:
    """A loaded catalogue with its photos at hand. Checkpoints go under `out`."""

    source: Splits
    parts: dict[str, Dataset]
    photos: list[Image.Image]
    recipe: Recipe
    out: Path
    blend: Blend | None = None
    reported_photos: bool = False

    @classmethod
    def prepare(cls, source: Splits, recipe: Recipe, out: Path, with_test: bool = False) -> Learner:
        with start_processes().local_main_process_first():
            given = source.parts or validation_split(source.whole)
            parts = {n: part for n, part in given.items() if with_test or n != "test"}
            HEADS[recipe.head].check_path(label_names(parts["train"])[1])
            recipe, photos = settle_inputs(parts["train"], recipe)
            if photos:
                problems = Problems()
                parts = {name: download_photos(part, problems) for name, part in parts.items()}
                problems.log_totals()
        return cls(source, parts, photos, recipe, out)

    @property
    def everything(self) -> Dataset:
        return concatenate_datasets(list(self.parts.values()))

    def infer_schema(self, products: Dataset) -> Schema:
        return infer_schema(products, self.recipe.nest, sets=self.source.layout.sets)

    def cross_validate(
        self, schema: Schema, count: int
    ) -> Iterator[tuple[AttributePredictor, Dataset]]:
        """Yield a model for each fold, with the rows that it did not train on."""
        for number, (training, held_out) in enumerate(folds(self.everything, count), start=1):
            logger.info("Fold %d of %d.", number, count)
            yield self.learn(schema, training, held_out, select=False), held_out

    def learn(
        self, schema: Schema, training: Dataset, held_out: Dataset | None, *, select: bool
    ) -> AttributePredictor:
        """Train a model. With `select`, `held_out` also picks the checkpoint and stops the run.

        The first held-out rows choose the linear member's blend, and later models reuse it.
        """
        recipe, processes = self.recipe, start_processes().num_processes
        set_seed(recipe.seed)
        model, processor = assemble(schema, training, self.photos, recipe)
        collator = AttributeCollator(processor, recipe.inputs, augment=recipe.augments)
        if model.encoder.image and recipe.caches_features:
            extractor = FeatureExtractor(
                model.encoder.image.backbone, processor.image_size, load=load_product_photo
            )
            problems = Problems(quiet=self.reported_photos)
            training = extractor.add_keys(training, problems)
            held_out = held_out and extractor.add_keys(held_out, problems)
            problems.log_totals()
            collator.cache, self.reported_photos = extractor.cache, True

        # Checkpoints are resumed only by a run with the same data and choices.
        digests = [content_digest(part) for part in (training, held_out) if part]
        identity = hashlib.sha256(repr([recipe, processes, schema, digests]).encode())
        run = run_folder(self.out, from_first_process(identity.hexdigest()[:12]))
        arguments = recipe.training_arguments(
            run, len(training), processes, validates=select, corpus=self.source.corpus
        )
        trainer = AttributeTrainer(
            model,
            arguments,
            processing_class=processor,
            data_collator=collator,
            train_dataset=training,
            eval_dataset=held_out if select else None,
            callbacks=recipe.callbacks(arguments),
        )
        if checkpoint := last_checkpoint(run):
            logger.info("Resuming from %s.", checkpoint)
        trainer.remove_callback(ProgressCallback)
        trainer.add_callback(_Progress)
        trainer.train(resume_from_checkpoint=checkpoint)
        model.config.recipe = _describe_run(trainer, recipe)

        # From here on it computes in float32, as it will once it is saved.
        model = trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
        if recipe.adds_linear_member(len(training)) and (basis := self.blend or held_out):
            self.blend = add_linear_member(model, collator, training, basis)
        _note_familiar(model, replace(collator, augment=False), training)
        return AttributePredictor(model, processor)


@torch.no_grad()
def _note_familiar(model: AttributeModel, collator: AttributeCollator, training: Dataset) -> None:
    summaries, config = [], model.eval().config
    for rows in in_chunks(training.select(spread(len(training), FAMILIAR_PRODUCTS)), 64):
        batch = {n: x.to(model.device) for n, x in collator(rows).items() if n in ENCODER_INPUTS}
        summaries.append(model.encoder.for_network(**batch).summary)
    config.familiar_products = sum(map(len, summaries))
    inputs = config.uses_text + config.uses_image
    model.encoder.familiarity = Familiarity(inputs, config.familiar_products, config.hidden_size)
    model.encoder.familiarity.fit(torch.cat(summaries))


def settle_inputs(products: Dataset, recipe: Recipe) -> tuple[Recipe, list[Image.Image]]:
    """Narrow the inputs to those that the catalogue has, and return a sample of its photos."""
    photos = [] if recipe.inputs == "text" else check_product_photos(products)
    has_text = recipe.inputs != "image" and any(map(any, column_batches(products, "text")))
    if not photos and not has_text:
        wanted = {"both": "text or a usable photo", "text": "text", "image": "a usable photo"}
        raise InputError(f"No training row has {wanted[recipe.inputs]}. Check --title and --image.")
    inputs = "both" if photos and has_text else "image" if photos else "text"
    if inputs != recipe.inputs:
        logger.info("The products have no %s.", "photos" if has_text else "text")
    return replace(recipe, inputs=inputs), photos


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
