"""DINOv2, which reads photos alone."""

from collections.abc import Sequence

from mm_attr.encoders.backbone import IMAGENET_MEAN, IMAGENET_STD
from mm_attr.encoders.pixels import FULL_SIZE
from mm_attr.encoders.towers.base import Tower


class Dinov2(Tower):
    family, pixel_scale, first_patch = "dinov2", (IMAGENET_MEAN, IMAGENET_STD), 1

    def image_size(self, catalogue_size: Sequence[int]) -> list[int]:
        """Whole patches, in the catalogue's proportions."""
        patch = self.model.config.patch_size
        scale = max(FULL_SIZE) / max(catalogue_size) / patch
        return [round(side * scale) * patch for side in catalogue_size]
