"""Dense SIFT descriptors, counted as the visual words of a k-means codebook (section 4.2)."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor

from mm_attr.encoders.interface import PhotoEncoder
from mm_attr.encoders.weights import weights_digest
from mm_attr.errors import import_extra

WORDS = 512
POINTS_A_SIDE = 24
# OpenCV's descriptor is four bins wide, and a bin is 1.5 times its keypoint's size.
BIN_SIZES = 1.5


class DenseSift(PhotoEncoder):
    codebook: Tensor

    def __init__(self, words: int) -> None:
        super().__init__()
        self.register_buffer("codebook", torch.zeros(words, 128))

    @classmethod
    def fit(cls, photos: Sequence[Image.Image]) -> DenseSift:
        """Cluster the descriptors of fitted photos."""
        found = np.unique(np.concatenate([_descriptors(np.asarray(p)) for p in photos]), axis=0)
        clusters = MiniBatchKMeans(min(WORDS, len(found)), batch_size=4096, random_state=0)
        sift = cls(clusters.n_clusters)
        sift.codebook = torch.from_numpy(clusters.fit(found).cluster_centers_)
        return sift

    def fingerprint(self) -> str:
        return weights_digest(self, "sift", POINTS_A_SIDE)

    def forward(self, pixels: Tensor) -> Tensor:
        photos = (255 * pixels).round().byte().permute(0, 2, 3, 1).cpu().numpy()
        descriptors = torch.from_numpy(np.stack([_descriptors(photo) for photo in photos]))
        words = torch.cdist(descriptors, self.codebook.cpu()).argmin(dim=-1)
        counts = torch.zeros(len(photos), len(self.codebook))
        return counts.scatter_add(1, words, torch.ones(words.shape))


def _descriptors(photo: np.ndarray) -> np.ndarray:
    cv2 = import_extra("cv2", "search")
    grey = cv2.cvtColor(np.ascontiguousarray(photo), cv2.COLOR_RGB2GRAY)
    step = max(4, max(grey.shape) // POINTS_A_SIDE)
    rows, columns = (range(step, side - step + 1, step) for side in grey.shape)
    points = [cv2.KeyPoint(x, y, step / BIN_SIZES, 0) for y in rows for x in columns]
    return cv2.SIFT_create().compute(grey, points)[1]
