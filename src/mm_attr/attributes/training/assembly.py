"""Building an untrained model and its processor to fit a catalogue."""

from collections.abc import Sequence
from typing import Any

import torch
from datasets import Dataset
from PIL import Image

from mm_attr.attributes.modeling.base import AttributeModel
from mm_attr.attributes.modeling.heads import HEADS
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.attributes.processing.tokenizer import AttributeTokenizer
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.catalogue.dataset import count_labels, spread_sample
from mm_attr.encoders.backbone import describe_backbone, grid_shape
from mm_attr.encoders.pixels import FULL_SIZE, choose_image_size
from mm_attr.schema.chain import UNKNOWN, Schema

VOCABULARY_SAMPLE = 50_000


def assemble(
    schema: Schema, products: Dataset, photos: Sequence[Image.Image], recipe: Recipe
) -> tuple[AttributeModel, AttributeProcessor]:
    """Learn the vocabularies from training `products`, and sizes from `photos`."""
    preset, head = recipe.defaults, HEADS[recipe.head]
    texts = [] if recipe.inputs == "image" else spread_sample(products, VOCABULARY_SAMPLE)["text"]
    tokenizer = AttributeTokenizer.train(
        [text or "" for text in texts[:]],
        pieces=preset.text_pieces,
        max_length=preset.max_text_length,
    )
    fields: dict[str, Any] = {
        "chain": schema.to_dict(),
        "hierarchy": recipe.hierarchy,
        "inputs": recipe.inputs,
        "finetune_backbone": recipe.finetune_backbone,
        "text_vocab_size": len(tokenizer),
    }
    if recipe.head == "multiclass":
        fields["classes"] = _whole_chains(products, schema)

    backbone_name, image_size = recipe.backbone or preset.backbone, FULL_SIZE
    if recipe.inputs != "text":
        backbone_fields, fixed_size = describe_backbone(backbone_name)
        fields |= backbone_fields
        image_size = fixed_size or (FULL_SIZE if recipe.augments else choose_image_size(photos))
        fields["grid_shape"] = grid_shape(image_size)

    processor = AttributeProcessor(tokenizer, schema.to_dict(), image_size)
    model = head(head.config_class(**{**preset.config, **fields, **recipe.config}))
    if recipe.head == "sequential":
        model.generation_config.num_beams = preset.num_beams
    if image := model.encoder.image:
        image.backbone.load_weights(backbone_name)
        if image.summary:
            pixels = processor(images=photos)["pixel_values"]
            with torch.no_grad():
                image.fit_scale(torch.cat([image.backbone(part) for part in pixels.split(32)]))
    return model, processor


def _whole_chains(products: Dataset, schema: Schema) -> list[list[int]]:
    chains = {tuple(schema.encode(labels)) for labels, _ in count_labels(products)}
    return [list(chain) for chain in sorted(chains) if UNKNOWN not in chain]
