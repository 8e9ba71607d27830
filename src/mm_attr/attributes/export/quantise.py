"""Int8 quantisation of the decoder, with ranges taken from real products, and of the photo tower.

The backbone and the text encoders stay in float32. They gain little, and lose the most accuracy.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor

from mm_attr.attributes.predicting.onnx_backend import NEXT_STEP, TOWER, Graph
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.encoders.weights import Tensors
from mm_attr.errors import import_extra
from mm_attr.schema.product import Product

OPERATORS = ["MatMul", "Gemm"]
MIN_WEIGHTS = 30_000  # smaller layers gain nothing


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


def quantise(predictor: AttributePredictor, products: Iterable[Product]) -> None:
    """Rewrite the float graph that `predictor` runs. It must not be used afterwards."""
    onnx, tools = import_extra("onnx", "onnx"), import_extra("onnxruntime.quantization", "onnx")
    backend: Any = predictor.backend
    if backend.tower:
        file = backend.folder / TOWER
        tools.quantize_dynamic(file, file, ["MatMul"], per_channel=True, reduce_range=True)
    if not predictor.model.config.network:
        return
    backend.graphs[NEXT_STEP] = recorder = _Recorder(backend.graphs[NEXT_STEP])
    list(predictor.predict_many(products))
    graph = onnx.load(file := backend.folder / NEXT_STEP).graph
    matrices = (each for each in graph.initializer if len(each.dims) == 2)
    large = {each.name for each in matrices if math.prod(each.dims) >= MIN_WEIGHTS}
    nodes = [n.name for n in graph.node if n.op_type in OPERATORS and n.input[1] in large]
    if nodes and recorder.feeds:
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
