"""Tracing the back end's three stages into ONNX."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.predicting import onnx_backend as names
from mm_attr.attributes.predicting.backend import Backend
from mm_attr.attributes.predicting.onnx_backend import first_step_feed
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.encoders.weights import Tensors, prefixed, unprefixed
from mm_attr.errors import import_extra

OPSET = 20
# Different and above one, so that tracing takes neither for a constant or for the other.
PRODUCTS, PIECES = 2, 7


class _PaddedTexts:
    """Stands in for `PackedTexts`. ONNX's GRU skips padding itself, given the lengths."""

    def __init__(self, input_ids: Tensor, lengths: Tensor) -> None:
        self.ids, self.lengths = input_ids, lengths.int()

    def recur(self, layer: nn.GRU, states: Tensor) -> Tensor:
        def both_directions(name: str) -> Tensor:
            size = layer.hidden_size  # PyTorch's gates are reset, update, new; ONNX swaps two
            pair = (getattr(layer, f"{name}_l0{suffix}") for suffix in ("", "_reverse"))
            return torch.stack(
                [torch.cat([w[size : 2 * size], w[:size], w[2 * size :]]) for w in pair]
            )

        weights = both_directions("weight_ih"), both_directions("weight_hh")
        bias = torch.cat([both_directions("bias_ih"), both_directions("bias_hh")], dim=1)
        output = torch.onnx.ops.symbolic(
            "GRU",
            (states.transpose(0, 1), *weights, bias, self.lengths),
            {
                "direction": "bidirectional",
                "hidden_size": layer.hidden_size,
                "linear_before_reset": 1,
            },
            dtype=states.dtype,
            shape=(states.shape[1], 2, states.shape[0], layer.hidden_size),
            version=OPSET,
        )
        return output.permute(2, 0, 1, 3).flatten(2)

    def padded(self, states: Tensor) -> Tensor:
        return states


class _Stage(nn.Module):
    """Gives a function of named tensors the flat signature that the exporter needs."""

    def __init__(
        self, owner: nn.Module, run: Callable[[Tensors], Tensors], inputs: list[str]
    ) -> None:
        super().__init__()
        self.owner, self.run, self.inputs = owner, run, inputs

    def forward(self, tensors: list[Tensor]) -> list[Tensor]:
        results = self.run(dict(zip(self.inputs, tensors, strict=True)))
        return [result.clone() for result in results.values()]  # an output may repeat an input


def _export(
    file: Path,
    owner: nn.Module,
    run: Callable[[Tensors], Tensors],
    example: Mapping[str, Tensor],
) -> Tensors:
    """Write one graph, and return example outputs, whose shapes alone mean anything."""
    results, free = run(dict(example)), torch.export.Dim.DYNAMIC
    shapes = [dict.fromkeys((0, 1) if _runs_along_text(name) else (0,), free) for name in example]
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own internals
        torch.onnx.export(
            _Stage(owner, run, list(example)).eval(),
            ([tensor.contiguous().clone() for tensor in example.values()],),
            file,
            input_names=list(example),
            output_names=list(results),
            dynamic_shapes=(shapes,),
            opset_version=OPSET,
            external_data=False,
            verbose=False,
        )
    return results


def _runs_along_text(name: str) -> bool:
    return name in ("input_ids", "attention_mask", "pieces") or name.startswith(
        names.MEMORY + "text"
    )


@torch.no_grad()
def write_graphs(predictor: AttributePredictor, folder: Path) -> None:
    import_extra("onnxscript", "onnx")
    model = copy.deepcopy(predictor.model)
    if matcher := model.encoder.matcher:
        _write_encoders(matcher, predictor.processor.tower_size or (), folder)
        model.encoder.matcher = None
    if model.config.network:
        _write_network(model, predictor, folder)


def _write_encoders(matcher: Matcher, image_size: Sequence[int], folder: Path) -> None:
    if text := matcher.text:
        pieces = {"pieces": torch.ones(PRODUCTS, PIECES, dtype=torch.long)}
        _export(
            folder / names.SENTENCES,
            text.float(),
            lambda x: {"vectors": text.summed(x["pieces"])},
            pieces,
        )
    if tower := matcher.photo:
        pixels = {"pixels": torch.rand(PRODUCTS, 3, *image_size)}
        _export(
            folder / names.TOWER, tower.float(), lambda x: {"features": tower(x["pixels"])}, pixels
        )


def _write_network(model: Any, predictor: AttributePredictor, folder: Path) -> None:
    backend = Backend(model)
    inputs: Tensors = {}
    if backend.backbone:
        pixels = {"pixels": torch.rand(PRODUCTS, 3, *predictor.processor.image_size)}

        def backbone(feed: Tensors) -> Tensors:
            return {"features": backend.photo_features(feed["pixels"])}

        found = _export(folder / names.BACKBONE, backend.backbone, backbone, pixels)
        inputs |= {"image_features": found["features"], "image_mask": torch.ones(PRODUCTS).bool()}
    if model.encoder.text:
        pieces = torch.ones(PRODUCTS, PIECES, dtype=torch.long)
        inputs |= predictor.processor.encode_texts(["a"] * PRODUCTS, 1, None)
        inputs |= {"input_ids": pieces, "attention_mask": pieces}
        model.encoder.text.arrange = _PaddedTexts
    inputs = first_step_feed(model, inputs)
    if model.encoder.ngrams:
        model.encoder.ngrams.forward = lambda ids, scores: scores

    def first_step(feed: Tensors) -> Tensors:
        if (scores := feed.pop("ngram_scores", None)) is not None:
            feed |= {"ngram_ids": scores, "ngram_weights": scores}
        logits, states, memory = backend.first_step(feed)
        return (
            {"logits": logits} | prefixed(names.NEW_STATE, states) | prefixed(names.MEMORY, memory)
        )

    def next_step(feed: Tensors) -> Tensors:
        states, memory = unprefixed(names.STATE, feed), unprefixed(names.MEMORY, feed)
        logits, states = backend.next_step(feed["labels"], states, memory)
        return {"logits": logits} | prefixed(names.NEW_STATE, states)

    first = _export(folder / names.FIRST_STEP, model, first_step, inputs)
    example = {"labels": torch.zeros(PRODUCTS, dtype=torch.long)}
    example |= prefixed(names.STATE, unprefixed(names.NEW_STATE, first))
    example |= prefixed(names.MEMORY, unprefixed(names.MEMORY, first))
    _export(folder / names.NEXT_STEP, model, next_step, example)
