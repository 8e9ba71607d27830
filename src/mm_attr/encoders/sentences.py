"""A sentence encoder: any transformer whose mean hidden state stands for a text."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from mm_attr.encoders.interface import TextEncoder
from mm_attr.encoders.weights import rounded, weights_digest
from mm_attr.errors import InputError
from mm_attr.hub.loading import loading

MAX_PIECES, BATCH_TEXTS = 96, 64
PADDING = -1
WORD = re.compile(r"[^\W\d_]{3,}")


class SentenceNetwork(nn.Module):
    """Maps `[texts, pieces]` ids, padded with `PADDING`, to unit vectors. No text gives zeros."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = rounded(model)

    def forward(self, ids: Tensor) -> Tensor:
        distinct, place = ids.unique(dim=0, return_inverse=True)
        lengths = (distinct != PADDING).sum(dim=1)
        vectors = torch.zeros(len(distinct), self.model.config.hidden_size, device=ids.device)
        order = lengths.argsort()  # texts of like length waste little on padding
        for rows in filter(len, order[lengths[order] > 0].split(BATCH_TEXTS)):
            pieces = distinct[rows, : lengths[rows[-1]]]
            mask = pieces != PADDING
            states = self.model(pieces.clamp(min=0), attention_mask=mask.long()).last_hidden_state
            vectors[rows] = (states.float() * mask[..., None]).sum(dim=1)
        return functional.normalize(vectors)[place]


def piece_ids(tokenizer: Tokenizer, texts: Sequence[str]) -> Tensor:
    """Return `[texts, pieces]` for `SentenceNetwork`."""
    rows = [tokenizer.encode(text).ids if text.strip() else [] for text in texts]
    width = max([1, *map(len, rows)])
    return torch.tensor([row + [PADDING] * (width - len(row)) for row in rows])


class SentenceEncoder(TextEncoder):
    def __init__(self, folder: str) -> None:
        cure = "--text-encoder takes a sentence encoder, from the Hub or a folder."
        with loading(folder, cure) as config:
            if "hidden_size" not in config and "dim" not in config:
                raise InputError(f"{folder} does not read text alone. {cure}")
            self.network = SentenceNetwork(AutoModel.from_pretrained(folder, dtype=torch.float32))
            self.tokenizer: Tokenizer = AutoTokenizer.from_pretrained(folder).backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_PIECES)

    def fingerprint(self) -> str:
        return weights_digest(self.network, self.tokenizer.to_str())

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        return self.network(piece_ids(self.tokenizer, texts))

    def knows(self, word: str) -> bool:
        """The usual words of its languages have a piece of their own."""
        pieces = self.tokenizer.encode(word, add_special_tokens=False).tokens
        return len(pieces) == 1 and pieces[0].casefold() not in ("[unk]", "<unk>")

    def known_share(self, texts: Sequence[str]) -> float:
        words = [word for text in texts for word in WORD.findall(text)]
        known = set(filter(self.knows, set(words)))
        return sum(word in known for word in words) / len(words) if words else 1.0
