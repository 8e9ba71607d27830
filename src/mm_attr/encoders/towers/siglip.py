"""SigLIP, which puts photos and texts in one space."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoTokenizer

from mm_attr.catalogue.streams import in_chunks
from mm_attr.encoders.interface import TextEncoder
from mm_attr.encoders.towers.base import Tower
from mm_attr.encoders.towers.merging import merged_layers
from mm_attr.encoders.weights import frozen_digest

TEXT_BATCH = 32


class Siglip(Tower, TextEncoder):
    family, pixel_scale = "siglip", ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))

    def __init__(self, name: str | os.PathLike[str]) -> None:
        super().__init__(name)
        self.tokenizer = AutoTokenizer.from_pretrained(name)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.tokenizer.save_pretrained(folder)

    @classmethod
    def layers(cls, vision: Any, scaled: Tensor) -> Iterable[Tensor]:
        return merged_layers(vision, scaled)

    @cached_property
    def cache_name(self) -> str:
        return frozen_digest(self.model.text_model, self.family)

    def image_size(self, catalogue_size: Sequence[int]) -> list[int]:
        return [self.model.config.vision_config.image_size] * 2

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        row_of, vectors = {text: row for row, text in enumerate(dict.fromkeys(texts))}, []
        length = self.model.config.text_config.max_position_embeddings
        # It degrades in silence without lower case and its full padding.
        for lowered in in_chunks(map(str.lower, row_of), TEXT_BATCH):
            ids = self.tokenizer(lowered, padding="max_length", max_length=length, truncation=True)
            pieces = torch.tensor(ids["input_ids"], device=self.model.device)
            vectors.append(self.model.text_model(pieces).pooler_output.float().cpu())
        return functional.normalize(torch.cat(vectors))[[row_of[text] for text in texts]]

    def knows(self, word: str) -> bool:
        """A real word takes few pieces for its length, where a jumble of letters takes many."""
        pieces = self.tokenizer(word, add_special_tokens=False)["input_ids"]
        return 0 < len(pieces) <= (len(word) + 1) // 4 and self.tokenizer.unk_token_id not in pieces
