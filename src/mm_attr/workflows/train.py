"""The one training recipe, behind `mm-attr train`, `examples/train.py` and `mm_attr.train`."""

import logging
import os
from dataclasses import dataclass, field, replace
from typing import Any

from datasets import Dataset

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.predicting.run import PredictionRun
from mm_attr.attributes.training.learner import Learner
from mm_attr.attributes.training.matcher.learner import learn_matcher
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.attributes.trust.calibration import Calibration
from mm_attr.catalogue.dataset import label_names, labelled_digest
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.sources import Source, Splits
from mm_attr.encoders.host import borrowed_state
from mm_attr.encoders.processes import from_first_process, start_processes
from mm_attr.hub.folders import ModelFolder
from mm_attr.hub.outputs import claimed
from mm_attr.metrics.chains import Reference, score_chains
from mm_attr.schema.problems import Problems

logger = logging.getLogger(__name__)

# A tenth of fewer rows than this is too few to calibrate on, and too many to spare.
CROSS_VALIDATE_BELOW_ROWS = 3000
FOLDS = 4


@dataclass
class HeldOut:
    """Predictions for rows that the model did not train on: as they are, and with one input."""

    usual: list[tuple[Prediction, Reference]] = field(default_factory=list)
    by_evidence: list[tuple[Prediction, Reference]] = field(default_factory=list)

    def add(self, predictor: AttributePredictor, products: Dataset) -> None:
        if not start_processes().is_main_process:
            return
        usual, references = predictor.model.config.inputs, products["labels"][:]
        for inputs in ("both", "text", "image") if usual == "both" else (usual,):
            run = PredictionRun.start(predictor, inputs, Problems(quiet=True))
            pairs = list(zip(run.predict_hidden(products), references, strict=True))
            self.by_evidence += [pair for pair in pairs if pair[0].evidence == inputs]
            if inputs == usual:
                self.usual += pairs


def train(
    catalogue: Source,
    out: str | os.PathLike[str],
    layout: Layout | None = None,
    recipe: Recipe | None = None,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train and calibrate a model into the folder `out`, and return its held-out scores.

    `catalogue` is a file, a corpus, a dataset or the result of a loader. After an interruption,
    the same call resumes from the last checkpoint.
    """
    folder = ModelFolder(out, "trained model", overwrite)
    with claimed([folder] if start_processes().is_main_process else []):
        return train_into(folder, catalogue, layout or Layout(), recipe or Recipe())


@borrowed_state()
def train_into(
    out: ModelFolder, catalogue: Source, layout: Layout, recipe: Recipe
) -> dict[str, Any]:
    if recipe.builds_network:
        predictor, held_out, source = _learn_network(out, catalogue, layout, recipe)
    else:
        predictor, held_out, source = _learn_matcher(catalogue, layout, recipe)
    config, schema, scores = predictor.model.config, predictor.schema, {}
    if held_out.usual:
        predictions, references = zip(*held_out.usual, strict=True)
        scores = score_chains([p.values for p in predictions], references, schema)
        config.scores = {"validation": scores}
    if held_out.usual or not config.network:  # with no labels, it vouches for nothing
        config.calibration = Calibration.fit(held_out.by_evidence, schema, config.inputs).to_dict()
    attributes, path = label_names(source.whole or source.parts["train"])
    config.catalogue = {
        "layout": replace(source.layout, attributes=attributes, path=path).to_saved(),
        "digest": source.whole and labelled_digest(source.whole),
    }
    processes = start_processes()
    processes.wait_for_everyone()
    if processes.is_main_process:
        out.install(predictor.save_pretrained)
        logger.info("The model is in %s.", out.path)
    return from_first_process(scores)


def _learn_matcher(
    catalogue: Source, layout: Layout, recipe: Recipe
) -> tuple[AttributePredictor, HeldOut, Splits]:
    matched = learn_matcher(catalogue, layout, recipe)
    references, found = matched.labelled["labels"][:], matched.held_out()
    pairs = ([(p, references[row]) for row, p in each] for each in (dict(found).items(), found))
    held_out = HeldOut(*pairs)
    matched.predictor.model.config.recipe |= {"corpus": layout.corpus, "folds": "leave-one-out"}
    return matched.predictor, held_out, matched.source


def _learn_network(
    out: ModelFolder, catalogue: Source, layout: Layout, recipe: Recipe
) -> tuple[AttributePredictor, HeldOut, Splits]:
    learner = Learner.prepare(catalogue, layout, recipe, out.path)
    training, validation = learner.parts["train"], learner.parts.get("validation")
    whole, held_out = learner.source.whole, HeldOut()
    is_small = whole is not None and len(training) < CROSS_VALIDATE_BELOW_ROWS
    cross_validates = is_small and learner.recipe.caches_features
    if cross_validates:
        training, validation = learner.everything, None
    logger.info("Learning from %s labelled rows.", f"{len(training):,}")
    schema = learner.infer_schema(training)

    if cross_validates:
        for fold_predictor, products in learner.cross_validate(schema, FOLDS):
            held_out.add(fold_predictor, products)
        logger.info("The final model learns from every labelled row.")
    predictor = learner.learn(schema, training, validation, select=validation is not None)
    if validation:
        held_out.add(predictor, validation)
    folds = FOLDS if cross_validates else None
    predictor.model.config.recipe |= {"corpus": learner.corpus, "folds": folds}
    return predictor, held_out, learner.source
