"""A sentence encoder: any transformer whose mean hidden state stands for a text."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from mm_attr.encoders.grams import text_parts
from mm_attr.encoders.interface import TextEncoder
from mm_attr.encoders.weights import frozen_digest, rounded
from mm_attr.errors import InputError
from mm_attr.hub.loading import loading

MAX_PIECES, BATCH_TEXTS = 96, 16
TEXT_PARTS = 3
PADDING = -1
WORD = re.compile(r"[^\W\d_]{3,}")


class SentenceNetwork(nn.Module):
    """Maps `[texts, pieces]` ids, padded with `PADDING`, to unit vectors. No text gives zeros."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model: Any = rounded(model)
        self.size = model.config.hidden_size

    def forward(self, ids: Tensor) -> Tensor:
        distinct, place = ids.unique(dim=0, return_inverse=True)
        lengths = (distinct != PADDING).sum(dim=1)
        vectors = torch.zeros(len(distinct), self.size, device=ids.device)
        order = lengths.argsort()  # texts of like length waste little on padding
        for rows in filter(len, order[lengths[order] > 0].split(BATCH_TEXTS)):
            vectors[rows] = self.summed(distinct[rows, : lengths[rows[-1]]])
        return functional.normalize(vectors)[place]

    def summed(self, pieces: Tensor) -> Tensor:
        mask = pieces != PADDING
        states = self.model(pieces.clamp(min=0), attention_mask=mask.long()).last_hidden_state
        return (states.float() * mask[..., None]).sum(dim=1)

    def fingerprint(self) -> str:
        return frozen_digest(self.model)


def sentence_parts(text: str) -> tuple[str, str, str]:
    """Return the title, the title with the short columns, and the description.

    A long description would drown a short title, so they are read apart.
    """
    title, middle, last = text_parts(text)
    head = ". ".join(filter(None, [title, middle or last]))
    return title, head, last if middle else head


def piece_ids(tokenizer: Tokenizer, texts: Sequence[str]) -> Tensor:
    """Return `[texts, pieces]` for `SentenceNetwork`.

    Shops write in capitals, which a cased encoder takes for names and no longer understands.
    """
    rows = [tokenizer.encode(text.lower()).ids if text.strip() else [] for text in texts]
    width = max([1, *map(len, rows)])
    return torch.tensor([row + [PADDING] * (width - len(row)) for row in rows])


class SentenceEncoder(TextEncoder):
    def __init__(self, network: SentenceNetwork, tokenizer: Tokenizer) -> None:
        self.network, self.tokenizer = network, tokenizer

    @classmethod
    def load(cls, folder: str) -> SentenceEncoder:
        cure = "--text-encoder takes a sentence encoder, from the Hub or a folder."
        with loading(folder, cure) as config:
            if "hidden_size" not in config and "dim" not in config:
                raise InputError(f"{folder} does not read text alone. {cure}")
            network = SentenceNetwork(AutoModel.from_pretrained(folder, dtype=torch.float32))
            tokenizer: Tokenizer = AutoTokenizer.from_pretrained(folder).backend_tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_PIECES)
        return cls(network, tokenizer)

    def fingerprint(self) -> str:
        return f"{self.network.fingerprint()} {MAX_PIECES}"

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        return self.network(piece_ids(self.tokenizer, texts).to(self.network.model.device)).cpu()

    def knows(self, word: str) -> bool:
        """The usual words of its languages have a piece of their own."""
        pieces = self.tokenizer.encode(word, add_special_tokens=False).tokens
        return len(pieces) == 1 and pieces[0].casefold() not in ("[unk]", "<unk>")

    def known_share(self, texts: Sequence[str]) -> float:
        words = [word for text in texts for word in WORD.findall(text)]
        known = set(filter(self.knows, set(words)))
        return sum(word in known for word in words) / len(words) if words else 1.0
