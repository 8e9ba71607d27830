"""The frozen networks whose features a search model reads."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from mm_attr.catalogue.photos.downloads import PhotoDownloader
from mm_attr.encoders.backbone import (
    SMALL_BACKBONE,
    Backbone,
    BackboneConfig,
    describe_backbone,
    grid_shape,
)
from mm_attr.encoders.extraction import FeatureExtractor
from mm_attr.encoders.interface import PhotoEncoder, TextEncoder
from mm_attr.encoders.pixels import choose_image_size, fit_photo, run_in_batches
from mm_attr.encoders.sift import DenseSift
from mm_attr.encoders.towers import Tower, load_tower
from mm_attr.errors import PhotoError
from mm_attr.search.configuration import NO_PRETRAINED, SearchRecipe

PRETRAINED_FOLDER = "pretrained"
# On large photos, a ResNet-50 in place of the small backbone adds only about a point of recall.
DINO, MIN_DINO_SIDE = "facebook/dinov2-small", 160
# Beside a transformer's features, a CNN's are more numerous and tell less.
CNN_EMPHASIS = 0.3


class PhotoFeatures:
    """A CNN or SIFT, a pretrained transformer, or one of each. Their features are joined.

    `config` has the `image_size`, and the fields of a `backbone` or a number of `sift_words`.
    With `pooled_only`, a CNN gives just its activations, as in the paper.
    """

    def __init__(self, config: Mapping[str, Any], pretrained: Tower | None) -> None:
        self.config, self.pretrained = dict(config), pretrained
        self.text_encoder = pretrained if isinstance(pretrained, TextEncoder) else None
        self.network: Any = nn.Identity()
        if "backbone" in config:
            self.network = Backbone(BackboneConfig(**config["backbone"]))
        elif "sift_words" in config:
            self.network = DenseSift(config["sift_words"])

    @classmethod
    def fit(cls, sample: Sequence[Image.Image], recipe: SearchRecipe) -> PhotoFeatures:
        """Choose the networks and their input size for photos like `sample`."""
        size, name = choose_image_size(sample), recipe.pretrained
        if name is None and recipe.method == "contrastive" and max(size) >= MIN_DINO_SIDE:
            name = DINO
        pretrained = load_tower(name) if name and name != NO_PRETRAINED else None
        config: dict[str, Any] = {"pretrained": pretrained and pretrained.fingerprint()}
        if recipe.features == "sift":
            sift = DenseSift.fit([fit_photo(photo, size) for photo in sample])
            built = cls(config | {"image_size": size, "sift_words": len(sift.codebook)}, pretrained)
            built.network = sift
            return built
        backbone = recipe.backbone or SMALL_BACKBONE
        fields, fixed_size = describe_backbone(backbone)
        config["image_size"] = size = fixed_size or size
        config["backbone"] = fields | {"grid_shape": grid_shape(size)}
        built = cls(config | {"pooled_only": recipe.method != "contrastive"}, pretrained)
        built.network.load_weights(backbone)
        return built

    @classmethod
    def load(
        cls, config: Mapping[str, Any], weights: Mapping[str, Tensor], folder: Path
    ) -> PhotoFeatures:
        tower = config["pretrained"] and load_tower(folder / PRETRAINED_FOLDER)
        with torch.device("meta"):  # random weights would take time, and the host's generator
            built = cls(config, tower)
        built.network.load_state_dict(weights, assign=True)
        return built

    @cached_property
    def _extractors(self) -> list[FeatureExtractor]:
        encoders = (e for e in (self.network, self.pretrained) if isinstance(e, PhotoEncoder))
        return [FeatureExtractor(e, e.image_size(self.config["image_size"])) for e in encoders]

    def _joined(self, parts: list[Tensor]) -> Tensor:
        if self.config.get("pooled_only"):
            parts[0] = parts[0][:, : self.network.pooled_size]
        return torch.cat(parts, dim=1)

    def emphasis(self, features: int) -> Tensor:
        weights = torch.ones(features)
        if self.pretrained and isinstance(self.network, Backbone):
            weights[: self.network.min_size] = CNN_EMPHASIS
        return weights

    def cached(self, photos: Sequence[Any]) -> tuple[Tensor, list[PhotoError | None]]:
        """Return the usable photos' features, through the cache, and each photo's error or None."""
        fetched = PhotoDownloader().fetch_all([p or PhotoError("It has no photo.") for p in photos])
        rows: list[Any] = list(zip(*(e.keys_for(fetched) for e in self._extractors), strict=True))
        errors = [next((key for key in row if isinstance(key, PhotoError)), None) for row in rows]
        if not (usable := [row for row, error in zip(rows, errors, strict=True) if not error]):
            return torch.zeros(0, 0), errors
        parts = [e.cache.read([row[n] for row in usable]) for n, e in enumerate(self._extractors)]
        return self._joined(parts), errors

    @torch.no_grad()
    def __call__(self, opened: Sequence[Image.Image]) -> Tensor:
        """Return the features of query photos, which are not kept."""
        parts = [
            run_in_batches(e.network, [fit_photo(p, e.image_size) for p in opened], e.state.device)
            for e in self._extractors
        ]
        return self._joined(parts)
