"""A model's stages in ONNX Runtime, from the graphs that `mm-attr export` writes."""

import json
import logging
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from huggingface_hub import snapshot_download
from torch import Tensor

from mm_attr.attributes.modeling.base import AttributeModel
from mm_attr.attributes.predicting.backend import Backend
from mm_attr.attributes.predicting.workers import threads_for_each_worker
from mm_attr.encoders.sentences import SentenceNetwork
from mm_attr.encoders.towers.base import PhotoHalf
from mm_attr.encoders.weights import Tensors, prefixed, unprefixed, weights_digest
from mm_attr.errors import InputError, first_line, import_extra
from mm_attr.hub.loading import hub_options

logger = logging.getLogger(__name__)

FOLDER, MANIFEST = "onnx", "export.json"
BACKBONE, FIRST_STEP, NEXT_STEP = "backbone.onnx", "first_step.onnx", "next_step.onnx"
SENTENCES, TOWER = "sentences.onnx", "tower.onnx"
STATE, NEW_STATE, MEMORY = "state.", "new_state.", "memory."


def first_step_feed(model: AttributeModel, inputs: Mapping[str, Tensor]) -> Tensors:
    """The linear member is a sparse lookup, which ONNX lacks, so its scores are an input."""
    feed = dict(inputs)
    if model.encoder.ngrams:
        feed["ngram_scores"] = model.encoder.ngrams(
            feed.pop("ngram_ids"), feed.pop("ngram_weights")
        )
    return feed


class Graph:
    def __init__(self, file: Path) -> None:
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads_for_each_worker()
        # Each graph has threads of its own, which would spin while another graph runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self.session = runtime.InferenceSession(file, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no other base
            raise InputError(f"Cannot load {file}: {first_line(error)}. Export again.") from error
        self.inputs = [each.name for each in self.session.get_inputs()]
        self.outputs = [each.name for each in self.session.get_outputs()]

    def __call__(self, feed: Mapping[str, Tensor]) -> Tensors:
        results = self.session.run(None, {name: feed[name].numpy() for name in self.inputs})
        return dict(zip(self.outputs, map(torch.from_numpy, results), strict=True))


class _GraphSentences(SentenceNetwork):
    def __init__(self, network: SentenceNetwork, graph: Graph) -> None:
        super().__init__(network.model)
        self.graph = graph

    def summed(self, pieces: Tensor) -> Tensor:
        return self.graph({"pieces": pieces})["vectors"]


class _GraphTower(PhotoHalf):
    cpu_batch = 1  # 8-bit ranges follow the batch, and must not depend on other products

    def __init__(self, tower: PhotoHalf, graph: Graph, precision: str) -> None:
        super().__init__(tower.model, tower.kind)
        self.graph, self.precision = graph, precision

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {self.precision}"

    def forward(self, pixels: Tensor) -> Tensor:
        return self.graph({"pixels": pixels})["features"]


class OnnxBackend(Backend):
    """The matcher's own sums stay in PyTorch: its encoders take nearly all of its time."""

    def __init__(self, model: AttributeModel, folder: Path, precision: str) -> None:
        self.model, self.folder, self.name = model, folder, f"onnx-{precision}"
        files = [FIRST_STEP, NEXT_STEP] if model.config.network else []
        self.graphs = {
            file: Graph(folder / file) for file in files + [BACKBONE] * bool(model.encoder.image)
        }
        self.sentences = self.tower = None
        if (matcher := model.encoder.matcher) and matcher.text:
            self.sentences = _GraphSentences(matcher.text, Graph(folder / SENTENCES))
        if matcher and matcher.photo:
            self.tower = _GraphTower(matcher.photo, Graph(folder / TOWER), precision)

    def copy_to(self, model_folder: Path) -> None:
        if (model_folder / FOLDER).resolve() != self.folder.resolve():
            shutil.copytree(self.folder, model_folder / FOLDER, dirs_exist_ok=True)

    def photo_features(self, pixels: Tensor) -> Tensor:
        return self.graphs[BACKBONE]({"pixels": pixels})["features"]

    def first_step(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensors, Tensors]:
        results = self.graphs[FIRST_STEP](first_step_feed(self.model, inputs))
        return results["logits"], unprefixed(NEW_STATE, results), unprefixed(MEMORY, results)

    def next_step(self, labels: Tensor, states: Tensors, memory: Tensors) -> tuple[Tensor, Tensors]:
        feed = {"labels": labels} | prefixed(STATE, states) | prefixed(MEMORY, memory)
        results = self.graphs[NEXT_STEP](feed)
        return results["logits"], unprefixed(NEW_STATE, results)


def fetch_graphs(repo_id: str, given: Mapping[str, Any]) -> str:
    """Download any graphs of a Hub model beside its cached files, and return that folder."""
    options = hub_options(given)
    inside = options.pop("subfolder", None) or ""
    pattern = PurePosixPath(inside, FOLDER, "*").as_posix()
    return str(Path(snapshot_download(repo_id, allow_patterns=pattern, **options), inside))


def choose_backend(model: AttributeModel) -> Backend:
    """Use the graphs beside a loaded model, on a CPU, as long as they hold its very weights."""
    folder = Path(model.name_or_path, FOLDER)
    if not model.name_or_path or model.device.type != "cpu" or not (folder / MANIFEST).exists():
        return Backend(model)
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    if manifest["weights"] != weights_digest(model):
        logger.warning("The graphs in %s are of other weights, so PyTorch runs the model.", folder)
        return Backend(model)
    return OnnxBackend(model, folder, manifest["precision"])
