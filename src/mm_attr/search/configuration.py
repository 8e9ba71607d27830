"""The choices of a search model."""

import os
from dataclasses import dataclass

from mm_attr.errors import InputError, check_choice

NO_PRETRAINED = "none"


@dataclass(frozen=True)
class SearchRecipe:
    """What kind of search model to train.

    Attributes:
        method: `contrastive`, `cca` or `bilda`.
        features: `cnn`, or `sift` for the paper's visual words.
        vocabulary: `pos`, `glossary` for the fashion glossary, or a file with one term a line.
        backbone: Any timm model, or `local-dir:FOLDER`.
        pretrained: A SigLIP or DINOv2 model that `contrastive` also reads, or `none`. By default,
            DINOv2 where the photos are large enough for it.
    """

    method: str = "contrastive"
    features: str = "cnn"
    vocabulary: str | os.PathLike[str] = "pos"
    backbone: str | None = None
    pretrained: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("contrastive", "cca", "bilda"))
        check_choice("features", self.features, ("cnn", "sift"))
        if self.pretrained not in (None, NO_PRETRAINED) and self.method != "contrastive":
            raise InputError("--pretrained applies only to --method contrastive.")
