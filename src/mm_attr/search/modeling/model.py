"""One interface over the search methods, and its folder."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor

from mm_attr.catalogue.photos.opening import open_photo
from mm_attr.encoders.pixels import FULL_SIZE
from mm_attr.encoders.towers import Tower, load_tower
from mm_attr.encoders.weights import prefixed, unprefixed, weights_digest
from mm_attr.errors import InputError
from mm_attr.hub.card import search_card
from mm_attr.hub.folders import apply_umask
from mm_attr.hub.loading import FORMAT_VERSION, loading
from mm_attr.hub.publish import publish_folder
from mm_attr.schema.product import Photo
from mm_attr.search.modeling.bilda import Bilda
from mm_attr.search.modeling.cca import Cca
from mm_attr.search.modeling.contrastive import Contrastive
from mm_attr.search.modeling.method import Method, Texts, ZeroShot
from mm_attr.search.processing.photos import PRETRAINED_FOLDER, PhotoFeatures
from mm_attr.search.processing.vocabulary import STOP_WORDS, Vocabulary, read_glossary, words_of

MODEL_TYPE = "mm_attr_search"
METHODS = {method.name: method for method in (Contrastive, Cca, Bilda, ZeroShot)}
CURE = "Give the folder that `mm-attr search train` wrote, a SigLIP model, or a Hub repository."


class UnanswerableQuery(InputError):
    """A query with no photo or word that the model can read."""


@dataclass
class SearchModel:
    """Turns texts and photos into vectors whose inner product is their match.

    `terms` are what it describes photos with. `grams` are what the contrastive method reads.
    `catalogue` and `scores` are written by training.
    """

    method: Method
    photos: PhotoFeatures
    terms: Vocabulary
    grams: Vocabulary = field(default_factory=lambda: Vocabulary([]))
    catalogue: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] | None = None

    def read_texts(self, texts: Sequence[str]) -> Texts:
        tower, strings = self.photos.text_encoder, np.array(texts, dtype=object)
        found = Texts(self.terms.bags(texts), self.grams.bags(texts))
        if tower:
            found.pretrained = lambda rows: tower.embed_texts(strings[rows].tolist())
        return found

    def check_text(self, text: str) -> None:
        """Refuse a query of unknown words, whose results would be arbitrary."""
        words = set(words_of(text)) - STOP_WORDS
        if words <= set(self.unknown_words(text)):
            raise UnanswerableQuery(f"The model knows no word of {text[:80]!r}. Try other words.")

    def unknown_words(self, text: str) -> list[str]:
        """The words of a query that have no effect on its results."""
        tower, known = self.photos.text_encoder, (self.grams or self.terms).known_words(text)
        words = (w for w in dict.fromkeys(words_of(text)) if w not in known and w not in STOP_WORDS)
        return [word for word in words if not (tower and tower.knows(word))]

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        return self.method.embed_texts(self.read_texts(texts))

    def embed_photos(self, photos: Sequence[Photo]) -> Tensor:
        return self.method.embed_photos(self.features(photos))

    def features(self, photos: Sequence[Photo]) -> Tensor:
        opened: list[Image.Image] = [open_photo(photo, max(FULL_SIZE)) for photo in photos]
        return self.photos(opened)

    def term_scores(self, features: Tensor, known_texts: Callable[[], Texts]) -> Tensor:
        """Score `[photos, terms]`. CCA takes its terms from the nearest of `known_texts`."""
        if isinstance(self.method, ZeroShot):
            return self.method.embed_photos(features) @ self._term_vectors.T
        return self.method.term_scores(features, known_texts)

    @cached_property
    def _term_vectors(self) -> Tensor:
        return self.embed_texts(self.terms.terms)

    def _weights(self) -> dict[str, Tensor]:
        weights = prefixed("method.", self.method.weights)
        return weights | prefixed("photos.", self.photos.network.state_dict())

    def _description(self) -> dict[str, Any]:
        return {
            "method": self.method.name,
            "settings": self.method.settings,
            "photos": self.photos.config,
        }

    def digest(self) -> str:
        """Return a digest that changes with anything that a vector depends on."""
        description = json.dumps(self._description(), sort_keys=True)
        weights = dict(sorted(self._weights().items()))
        return weights_digest(weights, description, self.terms.terms, self.grams.terms)

    def save_pretrained(self, folder: str | os.PathLike[str], name: str = "my-search") -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        weights = {name: w.cpu().contiguous().clone() for name, w in self._weights().items()}
        save_file(weights, folder / "model.safetensors")
        if self.photos.pretrained:
            self.photos.pretrained.save(folder / PRETRAINED_FOLDER)
        config = {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION, **self._description()}
        config |= {"catalogue": self.catalogue, "scores": self.scores}
        files = {
            "vocabulary.json": json.dumps({"terms": self.terms.terms, "grams": self.grams.terms}),
            "README.md": search_card(config, name),
            "config.json": json.dumps(config, indent=2),
        }
        for file, content in files.items():
            (folder / file).write_text(content, encoding="utf-8")
        apply_umask(folder)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload the model and its card in one commit, privately by default."""
        return publish_folder(self.save_pretrained, repo_id, **options)

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **options: Any) -> SearchModel:
        """Load a saved search model, or a SigLIP model to search with as it is."""
        with loading(name := os.fspath(name), CURE, **options) as config:
            if config.get("model_type") == "siglip":
                return cls._zero_shot(load_tower(name))
            if config.get("model_type") != MODEL_TYPE:
                raise InputError(f"{name} is not a search model. {CURE}")
            folder = Path(name if Path(name).exists() else snapshot_download(name, **options))
            weights = load_file(folder / "model.safetensors")
            vocabulary = json.loads((folder / "vocabulary.json").read_bytes())
            return cls(
                METHODS[config["method"]](unprefixed("method.", weights), config["settings"]),
                PhotoFeatures.load(config["photos"], unprefixed("photos.", weights), folder),
                Vocabulary(vocabulary["terms"]),
                Vocabulary(vocabulary["grams"], overlapping=True),
                config["catalogue"],
                config["scores"],
            )

    @classmethod
    def _zero_shot(cls, tower: Tower) -> SearchModel:
        config = {"image_size": list(FULL_SIZE), "pretrained": tower.fingerprint()}
        method = ZeroShot(settings={"size": tower.model.config.vision_config.hidden_size})
        return cls(method, PhotoFeatures(config, tower), read_glossary())
