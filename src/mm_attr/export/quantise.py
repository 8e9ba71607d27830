"""Static int8 quantisation, with activation ranges taken from real products."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from mm_attr.extras import import_extra
from mm_attr.inference.onnx_backend import FIRST_STEP, NEXT_STEP, Graph
from mm_attr.inference.predictor import AttributePredictor
from mm_attr.models.weights import Tensors

# Smaller layers gain nothing. A backbone's convolutions gain little, and lose the most accuracy.
OPERATORS, MIN_WEIGHTS = ["MatMul", "Gemm"], 30_000
BATCH_SIZE = 32


class _Recorder:
    """Runs a graph and keeps its inputs, then hands them to ONNX Runtime's calibration."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.feeds: list[dict[str, Any]] = []

    def __call__(self, feed: Mapping[str, Tensor]) -> Tensors:
        self.feeds.append({name: feed[name].numpy().copy() for name in self.graph.inputs})
        return self.graph(feed)

    def get_next(self) -> dict[str, Any] | None:
        return self.feeds.pop() if self.feeds else None


def quantise(predictor: AttributePredictor, products: Iterable[Mapping[str, Any]]) -> None:
    """Rewrite the float graphs that `predictor` runs. It must not be used afterwards."""
    backend: Any = predictor.backend
    recorders = {file: _Recorder(backend.graphs[file]) for file in (FIRST_STEP, NEXT_STEP)}
    backend.graphs |= recorders
    for _ in predictor.predict_many(products, BATCH_SIZE):
        pass
    for file, recorder in recorders.items():
        if recorder.feeds:
            _quantise_graph(backend.folder / file, recorder)


def _quantise_graph(file: Path, recorder: _Recorder) -> None:
    onnx, tools = import_extra("onnx", "onnx"), import_extra("onnxruntime.quantization", "onnx")
    graph = onnx.load(file).graph
    sizes = {each.name: math.prod(each.dims) for each in graph.initializer if len(each.dims) == 2}
    nodes = [
        node.name
        for node in graph.node
        if node.op_type in OPERATORS and sizes.get(node.input[1], 0) >= MIN_WEIGHTS
    ]
    if nodes:
        tools.quantize_static(
            file,
            file,
            recorder,
            nodes_to_quantize=nodes,
            op_types_to_quantize=OPERATORS,
            per_channel=True,
            activation_type=tools.QuantType.QUInt8,
            weight_type=tools.QuantType.QInt8,
            reduce_range=True,  # CPUs without VNNI overflow on the full range
            extra_options={"OpTypesToExcludeOutputQuantization": OPERATORS},
        )
