"""Where the sequential model looked when it chose a value."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from PIL import Image

from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.schema.chain import EOS
from mm_attr.schema.values import Values

UNREAD_CHARACTERS = 200


@dataclass
class Attention:
    """Weights for the text's pieces and for rows of photo cells. The largest of each is 1."""

    pieces: list[tuple[str, float]]
    cells: list[list[float]]


@torch.no_grad()
def attention_for(
    predictor: AttributePredictor,
    text: str,
    photo: Image.Image | None,
    values: Values,
    attribute: str,
) -> Attention:
    """Average the heads at `attribute`'s steps of the chain `values`. With no decoder, nothing."""
    model, processor, found = predictor.model, predictor.processor, Attention([], [])
    if model.head_name != "sequential" or not model.config.network:
        return found
    inputs = processor(text=[text], images=[photo]).to(model.device)
    labels = torch.tensor([[*model.schema.encode(values), EOS]], device=model.device)
    steps = [i for i, p in enumerate(model.schema.positions) if p.attribute.name == attribute]
    attentions = model(**inputs, labels=labels, output_attentions=True).cross_attentions
    for source, attention in zip(model.attention, attentions, strict=True):
        weights = attention[0, :, steps].mean(dim=(0, 1))
        if not weights.any():
            continue
        weights = weights / weights.max()
        if source == "text":
            spans = processor.tokenizer.piece_ends(text)[: len(weights)]
            pieces = [text[start:end] for start, end in pairwise([0, *spans])]
            found.pieces = list(zip(pieces, weights.tolist(), strict=False))
            if rest := text[max(spans, default=0) :]:
                found.pieces.append((rest[:UNREAD_CHARACTERS], 0))
        else:
            rows = (
                model.config.grid_shape[0] if model.config.summaries else math.isqrt(len(weights))
            )
            found.cells = weights.view(rows, -1).tolist()
    return found
