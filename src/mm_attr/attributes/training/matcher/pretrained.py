"""Choosing the matcher's pretrained encoders."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.encoders.interface import TextEncoder
from mm_attr.encoders.pixels import FULL_SIZE
from mm_attr.encoders.sentences import SentenceEncoder
from mm_attr.encoders.towers import load_tower
from mm_attr.encoders.towers.base import PhotoHalf
from mm_attr.hub.downloads import encoder_folder

logger = logging.getLogger(__name__)

PHOTO_ENCODER = "google/siglip-base-patch16-224"
ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MIN_ENGLISH_SHARE = 0.55
LANGUAGE_SAMPLE = 300


@dataclass
class Pretrained:
    text: SentenceEncoder | None
    photo: PhotoHalf | None
    image_size: list[int]
    captions: TextEncoder | Matcher | None  # a matcher has those of the values that it knew

    @classmethod
    def kept_by(cls, predictor: AttributePredictor, with_photos: bool) -> Pretrained:
        """A fit moves its encoders between devices, which a predictor's own must not be."""
        matcher, processor = predictor.model.encoder.matcher, predictor.processor
        matcher = matcher if predictor.model.device.type == "cpu" else deepcopy(matcher).cpu()
        text = matcher.text and SentenceEncoder(matcher.text, processor.tokenizer.sentences)
        photo = matcher.photo if with_photos else None
        return cls(text, photo, processor.tower_size or list(FULL_SIZE), photo and matcher)

    @classmethod
    def load(cls, recipe: Recipe, texts: Sequence[str]) -> Pretrained:
        text = photo = None
        if recipe.inputs != "image":
            text = _sentence_encoder(recipe.text_encoder or ENGLISH_ENCODER)
            sample = texts[:: 1 + len(texts) // LANGUAGE_SAMPLE]
            if not recipe.text_encoder and text.known_share(sample) < MIN_ENGLISH_SHARE:
                logger.info("The text is not mostly English, so a multilingual encoder reads it.")
                text = _sentence_encoder(MULTILINGUAL_ENCODER)
        if recipe.inputs != "text":
            cure = (
                "Check the name and the network, or do without it: --inputs text or --preset fast."
            )
            photo = load_tower(encoder_folder(recipe.photo_encoder or PHOTO_ENCODER, cure), cure)
        if not photo:
            return cls(text, None, list(FULL_SIZE), None)
        captions = photo if isinstance(photo, TextEncoder) else None
        return cls(text, photo.photo_half(), photo.image_size(FULL_SIZE), captions)


def _sentence_encoder(name: str) -> SentenceEncoder:
    cure = "Check the name and the network, or use --preset fast, which needs no text encoder."
    return SentenceEncoder.load(encoder_folder(name, cure))
