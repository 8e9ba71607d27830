"""The one training recipe, behind `mm-attr train`, `examples/train.py` and `mm_attr.train`."""

import logging
import os
from dataclasses import replace
from typing import Any

from mm_attr.attributes.training.members import learn
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.catalogue.dataset import label_names
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.sources import Source
from mm_attr.encoders.host import borrowed_state
from mm_attr.encoders.processes import from_first_process, start_processes
from mm_attr.hub.folders import ModelFolder
from mm_attr.hub.outputs import claimed
from mm_attr.workflows.lessons import open_lessons

logger = logging.getLogger(__name__)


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
    source, digest = open_lessons(catalogue, layout, recipe, out.path)
    predictor, held_out = learn(source, recipe, out.path)
    predictor.model.config.recipe["corpus"] = source.corpus
    held_out.calibrate(predictor)
    config = predictor.model.config
    attributes, path = label_names(source.products)
    config.catalogue = {
        "layout": replace(source.layout, attributes=attributes, path=path).to_saved(),
        "digest": digest,
    }
    processes = start_processes()
    processes.wait_for_everyone()
    if processes.is_main_process:
        out.install(predictor.save_pretrained)
        logger.info("The model is in %s.", out.path)
    return from_first_process((config.scores or {}).get("validation", {}))
