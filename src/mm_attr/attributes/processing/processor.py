"""Titles and photos in, tensors out; generated label ids in, attribute values out."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import BatchFeature, ProcessorMixin

from mm_attr.attributes.predicting.given import encode_known
from mm_attr.attributes.processing.tokenizer import AttributeTokenizer
from mm_attr.encoders.grams import gram_tensors
from mm_attr.encoders.ngrams import MAX_TEXT_CHARACTERS
from mm_attr.encoders.pixels import FULL_SIZE, as_photo, load_photo, stack_photos
from mm_attr.encoders.sentences import TEXT_PARTS, piece_ids, sentence_parts
from mm_attr.errors import InputError
from mm_attr.schema.chain import EOS, Schema
from mm_attr.schema.product import Photo
from mm_attr.schema.values import Value, Values


class AttributeProcessor(ProcessorMixin):
    """Prepares a batch in which any product may lack its text or its photo."""

    def __init__(
        self,
        tokenizer: AttributeTokenizer,
        chain: Mapping[str, Any] | None = None,
        image_size: Sequence[int] = FULL_SIZE,
        tower_size: Sequence[int] | None = None,
    ) -> None:
        """`chain` is `Schema.to_dict()`. Sizes are (height, width), the second for a matcher."""
        self.chain = dict(chain or {})
        self.image_size = list(image_size)
        self.tower_size = list(tower_size) if tower_size else None
        super().__init__(tokenizer)

    @cached_property
    def schema(self) -> Schema:
        return Schema.from_dict(self.chain)

    def __call__(
        self,
        images: Photo | Sequence[Photo | None] | None = None,
        text: str | Sequence[str | None] | None = None,
        labels: Sequence[Mapping[str, Any]] | None = None,
        *,
        padding: bool | str = True,
        truncation: bool | str = True,
        max_length: int | None = None,
        augment: bool = False,
        return_tensors: str | None = "pt",
    ) -> BatchFeature:
        """Encode products. `labels` gives each one's attribute values, for training.

        A batch is always padded to its longest text, and with "max_length" to that length.
        """
        texts, photos = _as_batch(text), list(map(as_photo, _as_batch(images)))
        if len({len(batch) for batch in (texts, photos, labels) if batch}) != 1:
            raise InputError("Give text, images or both, with one entry per product in each.")
        data: dict[str, Tensor] = {}
        if texts:
            length = max_length or self.tokenizer.model_max_length
            cut = None if truncation in (False, "do_not_truncate") else length
            texts = [(text or "")[:MAX_TEXT_CHARACTERS] for text in texts]
            data |= self.encode_texts(texts, length if padding == "max_length" else 1, cut)
            if self.tokenizer.sentences:
                parts = [part for text in texts for part in sentence_parts(text.strip())]
                sentences = piece_ids(self.tokenizer.sentences, parts).unflatten(
                    0, (-1, TEXT_PARTS)
                )
                data |= {"sentence_ids": sentences, **gram_tensors(texts)}
        if photos:
            data |= self.encode_photos(
                [self.load_photo(photo, augment=augment) if photo else None for photo in photos]
            )
            data |= self.encode_for_tower(photos)
        if labels:
            data["labels"] = torch.tensor([[*self.schema.encode(row), EOS] for row in labels])
        return BatchFeature(data, tensor_type=return_tensors)

    def load_photo(self, photo: Photo, *, augment: bool = False) -> Image.Image:
        """Open a photo at the model's size, or raise `PhotoError`."""
        return load_photo(photo, self.image_size, augment=augment)

    def encode_photos(self, loaded: Sequence[Image.Image | None]) -> dict[str, Tensor]:
        """Batch the results of `load_photo`."""
        return {
            "pixel_values": stack_photos(loaded, self.image_size),
            "image_mask": torch.tensor([photo is not None for photo in loaded]),
        }

    def encode_for_tower(self, photos: Sequence[Photo | None]) -> dict[str, Tensor]:
        """Return the matcher's pixels, if it reads any."""
        if not (size := self.tower_size):
            return {}
        fitted = [load_photo(photo, size) if photo else None for photo in photos]
        return {"tower_pixels": stack_photos(fitted, size)}

    def encode_texts(self, texts: list[str], width: int, cut: int | None) -> dict[str, Tensor]:
        """Return the network's inputs, at least `width` pieces wide and at most `cut`."""
        tokenizer, texts = self.tokenizer, [text[:MAX_TEXT_CHARACTERS] for text in texts]
        # The same ids as calling the tokenizer, without its Python work for each piece.
        pieces = [tokenizer.sp_model.encode(text)[:cut] for text in texts]
        input_ids = _pad(pieces, np.int64, width)
        data = {"input_ids": input_ids, "attention_mask": input_ids.bool().long()}
        if tokenizer.ngrams:
            ids, weights = zip(*map(tokenizer.ngrams.encode, texts), strict=True)
            data |= {"ngram_ids": _pad(ids, np.int64), "ngram_weights": _pad(weights, np.float32)}
        return data

    def batch_decode(self, sequences: Any, **_: Any) -> list[dict[str, Value]]:
        """Turn the result of `generate` into one mapping of attribute to value per chain."""
        chains = torch.as_tensor(getattr(sequences, "sequences", sequences))
        return [self.schema.as_values(self.schema.decode(chain[1:-1])) for chain in chains.tolist()]

    def decode(self, sequence: Any, **_: Any) -> dict[str, Value]:
        return self.batch_decode(torch.as_tensor(sequence)[None])[0]

    def encode_known(self, known: Sequence[Values]) -> Tensor:
        """Return `generate`'s `known` argument. Blank and unseen values are left free."""
        return encode_known(self.schema, known)


def _as_batch(value: Any) -> list[Any]:
    is_one = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 0) in (2, 3)
    if isinstance(value, Iterable) and not is_one:
        return list(value)
    return [] if value is None else [value]


def _pad(rows: Sequence[Any], dtype: type, width: int = 1) -> Tensor:
    padded: np.ndarray = np.zeros((len(rows), max(width, *map(len, rows))), dtype=dtype)
    for index, row in enumerate(rows):
        padded[index, : len(row)] = row
    return torch.from_numpy(padded)
