"""Choosing the matcher's pretrained encoders, and reading the values' names with them."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.modeling.matcher.names import Names
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.encoders.cache import cached_text_vectors
from mm_attr.encoders.interface import TextEncoder
from mm_attr.encoders.ngrams import NgramVocabulary
from mm_attr.encoders.sentences import SentenceEncoder
from mm_attr.encoders.towers import load_tower
from mm_attr.encoders.towers.base import Tower
from mm_attr.hub.downloads import encoder_folder
from mm_attr.schema.chain import Attribute
from mm_attr.schema.values import split_path

logger = logging.getLogger(__name__)

PHOTO_ENCODER = "google/siglip-base-patch16-224"
ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MIN_ENGLISH_SHARE = 0.55
LANGUAGE_SAMPLE = 300
CAPTIONS = ("a product photo of {value}", "{attribute}: {value}")
ANCESTORS_SHARE = 0.8
UNINFORMATIVE_WORDS = re.compile(r"\(.*\)|[_\W]+")


@dataclass
class Pretrained:
    text: SentenceEncoder | None
    photo: Tower | None

    @classmethod
    def load(cls, recipe: Recipe, texts: Sequence[str]) -> "Pretrained":
        text = photo = None
        if recipe.inputs != "image":
            text = _sentence_encoder(recipe.text_encoder or ENGLISH_ENCODER)
            sample = texts[:: 1 + len(texts) // LANGUAGE_SAMPLE]
            if not recipe.text_encoder and text.known_share(sample) < MIN_ENGLISH_SHARE:
                logger.info("The text is not mostly English, so a multilingual encoder reads it.")
                text = _sentence_encoder(MULTILINGUAL_ENCODER)
        if recipe.inputs != "text":
            cure = "Check the name and the network, or go without photos with --inputs text."
            photo = load_tower(encoder_folder(recipe.photo_encoder or PHOTO_ENCODER, cure), cure)
        return cls(text, photo)

    def read_names(self, names: Names, meanings: Mapping[str, str], grams: NgramVocabulary) -> None:
        """Give `names` all that comes from the names' text, and no caption yet."""
        own, count = own_names(names.attribute), len(names.attribute.values)
        entries = []
        for index, (ids, weights) in enumerate(map(grams.encode, own)):
            entries.append((ids, index + count * ~grams.are_words(ids), weights**2))
        ids, columns, shares = (
            torch.from_numpy(np.concatenate(x)) for x in zip(*entries, strict=True)
        )
        names.keep(gram_places=torch.stack([ids, columns]).int(), gram_shares=shares.float())
        names.keep(lengths=torch.tensor([max(1, len(name.split())) for name in own]).log())

        vectors = torch.zeros(count, 1)
        if self.text:
            vectors = cached_text_vectors(self.text, described(names.attribute, meanings))
            above = names.with_ancestors(vectors.T).T / names.depths[:, None]
            vectors = functional.normalize(vectors + ANCESTORS_SHARE * above)
        zeros = torch.zeros(count)
        names.keep(sentences=vectors.half(), captions=torch.zeros(count, 1).half())
        names.keep(usual_photo=zeros, usual_text=zeros, popularity=zeros)

    def caption(self, names: Names, meanings: Mapping[str, str], chosen: Tensor) -> None:
        """Read the `chosen` values as captions. The others score as the mean of those."""
        if not isinstance(self.photo, TextEncoder):
            return
        values = described(names.attribute, meanings)
        attribute = UNINFORMATIVE_WORDS.sub(" ", names.attribute.name).strip()
        texts = [c.format(attribute=attribute, value=values[i]) for i in chosen for c in CAPTIONS]
        vectors = cached_text_vectors(self.photo, texts).unflatten(0, (len(chosen), -1))
        vectors = functional.normalize(vectors.sum(dim=1))
        captions = vectors.mean(dim=0).repeat(len(values), 1).index_copy(0, chosen, vectors)
        names.keep(captions=captions.half())


def own_names(attribute: Attribute) -> list[str]:
    """Each value as a shopper would write it: a node without the path above it."""
    names = (split_path(value)[-1] if attribute.is_path else value for value in attribute.values)
    return [name.replace("_", " ") or "none" for name in names]


def described(attribute: Attribute, meanings: Mapping[str, str]) -> list[str]:
    pairs = zip(own_names(attribute), map(meanings.get, attribute.values), strict=True)
    return [f"{name}, {meaning}" if meaning else name for name, meaning in pairs]


def _sentence_encoder(name: str) -> SentenceEncoder:
    cure = "Check the name and the network, or use --preset fast, which needs no text encoder."
    return SentenceEncoder(encoder_folder(name, cure))
