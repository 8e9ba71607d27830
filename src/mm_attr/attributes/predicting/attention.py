"""Which words the sequential model attended to when it chose a value."""

from itertools import pairwise

import torch
from PIL import Image

from mm_attr.attributes.decoding.marginals import Scored
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.schema.chain import EOS
from mm_attr.schema.values import Values

UNREAD_CHARACTERS = 200


@torch.no_grad()
def attention_for(
    predictor: AttributePredictor,
    text: str,
    photo: Image.Image | None,
    values: Values,
    attribute: str,
) -> Scored:
    """Weigh the text's pieces at `attribute`'s steps of the chain `values`. The heaviest has 1."""
    model, processor = predictor.model, predictor.processor
    has_decoder = model.head_name == "sequential" and model.config.network
    if not (has_decoder and text and attribute in model.schema.names and "text" in model.attention):
        return []
    inputs = processor(text=[text], images=[photo]).to(model.device)
    labels = torch.tensor([[*model.schema.encode(values), EOS]], device=model.device)
    steps = [i for i, p in enumerate(model.schema.positions) if p.attribute.name == attribute]
    attentions = model(**inputs, labels=labels, output_attentions=True).cross_attentions
    weights = attentions[list(model.attention).index("text")][0, :, steps].mean(dim=(0, 1))
    if not weights.any():
        return []
    spans = processor.tokenizer.piece_ends(text)[: len(weights)]
    pieces = [text[start:end] for start, end in pairwise([0, *spans])]
    found = list(zip(pieces, (weights / weights.max()).tolist(), strict=False))
    rest = text[max(spans, default=0) :][:UNREAD_CHARACTERS]
    return [*found, (rest, 0)] if rest else found
