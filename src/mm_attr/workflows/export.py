"""Exporting a model to ONNX."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from mm_attr.attributes.export.graphs import write_graphs
from mm_attr.attributes.export.quantise import quantise
from mm_attr.attributes.predicting.onnx_backend import FOLDER, MANIFEST, OnnxBackend
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.predicting.run import ModelSource, PredictionRun
from mm_attr.catalogue.dataset import products_in, spread_sample
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.supply import check_product_photos
from mm_attr.catalogue.sources import Source, open_source
from mm_attr.encoders.host import borrowed_state
from mm_attr.encoders.weights import weights_digest
from mm_attr.errors import InputError
from mm_attr.hub.folders import ModelFolder
from mm_attr.hub.outputs import claimed
from mm_attr.hub.publish import write_model_folder
from mm_attr.schema.product import Product

CALIBRATION_ROWS = 256


def export_onnx(
    model: ModelSource,
    out: str | os.PathLike[str],
    *,
    int8: Source | None = None,
    layout: Layout | None = None,
    overwrite: bool = False,
) -> None:
    """Write a copy of the model that runs in ONNX Runtime, wherever a model folder is taken.

    `int8` is a catalogue or a corpus, whose products set the ranges of 8-bit arithmetic.
    """
    out = Path(out)
    if (out / "config.json").exists() and not (out / FOLDER / MANIFEST).exists():
        raise InputError(f"{out} holds a model that is not an export. Give --out another folder.")
    with claimed([folder := ModelFolder(out, "model's export", overwrite)]), borrowed_state():
        _export(PredictionRun.start(model, "both", device="cpu"), folder, int8, layout or Layout())


def _export(run: PredictionRun, out: ModelFolder, int8: Source | None, layout: Layout) -> None:
    predictor = AttributePredictor(run.predictor.model.cpu(), run.predictor.processor)
    requests = [] if int8 is None else list(run.requests(_sample(int8, layout, run)))

    def write(folder: Path) -> None:
        write_model_folder(predictor.model, predictor.processor, folder)
        (graphs := folder / FOLDER).mkdir()
        write_graphs(predictor, graphs)
        if requests:
            predictor.backend = OnnxBackend(predictor.model, graphs, "float32")
            quantise(predictor, requests)
        precision = "int8" if requests else "float32"
        manifest = {"weights": weights_digest(predictor.model), "precision": precision}
        (graphs / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")

    out.install(write)


def _sample(catalogue: Source, layout: Layout, run: PredictionRun) -> Iterator[Product]:
    source = open_source(catalogue, layout, run.layout)
    sample = spread_sample(source.products, CALIBRATION_ROWS)
    if run.uses_photos:
        check_product_photos(sample)
    return products_in(sample.remove_columns("labels"))
