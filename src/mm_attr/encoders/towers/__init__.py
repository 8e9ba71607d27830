"""Pretrained transformers, one file for each family."""

import os

from mm_attr.encoders.towers.base import Tower
from mm_attr.encoders.towers.dinov2 import Dinov2
from mm_attr.encoders.towers.siglip import Siglip
from mm_attr.errors import InputError
from mm_attr.hub.loading import loading

TOWERS = {tower.family: tower for tower in (Siglip, Dinov2)}


def load_tower(
    name: str | os.PathLike[str],
    cure: str = "Check the name and the network, or pass --pretrained none.",
) -> Tower:
    with loading(name, cure) as config:
        if config.get("model_type") not in TOWERS:
            raise InputError(f"{name} is not a model of these families: {', '.join(TOWERS)}.")
        return TOWERS[config["model_type"]](name)
