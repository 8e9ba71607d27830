"""How far to believe each signal: a starting point, which held-out labels then move."""

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from mm_attr.attributes.modeling.matcher.scorer import IMPOSSIBLE, SIGNALS

# For a flat attribute with no labels and with many, then the same for a path.
STARTING_WEIGHTS = {
    "photo": (1.2, 1.0, 1.0, 0.5),
    "title": (0.3, 0.2, 0.8, 0.4),
    "second": (0.1, 0.1, 0.5, 0.3),
    "last": (0.1, 0.1, 0.8, 0.3),
    "usual photo": (0.0, -0.3, 0.0, 0.0),
    "usual text": (0.0, 0.0, 0.0, 0.0),
    "popularity": (0.0, 0.0, 1.5, 0.5),
    "depth": (0.0, 0.0, 0.0, 0.0),
    "words in title": (0.5, 0.5, 0.3, 0.3),
    "letters in title": (0.5, 0.5, 0.5, 0.5),
    "words in text": (0.5, 0.5, 0.3, 0.3),
    "letters in text": (0.5, 0.5, 0.3, 0.3),
    "long mention": (0.5, 0.5, 0.0, 0.0),
    "count": (0.3, 0.3, 0.3, 0.3),
    "seen": (0.0, 0.0, 2.0, 2.0),
    "branch count": (0.0, 0.0, 0.5, 0.5),
    "branch": (0.0, 0.0, 0.3, 0.3),
    "photos": (0.5, 0.5, 0.5, 0.5),
    "texts": (0.5, 0.5, 1.0, 1.0),
    "both": (0.5, 0.5, 0.5, 0.5),
    "photo profiles": (0.3, 0.3, 0.3, 0.3),
    "text profiles": (0.3, 0.3, 0.3, 0.3),
    "earlier": (0.5, 0.5, 0.0, 0.0),
}
HALFWAY_LABELS = 5
STIFFNESS = 4.0  # a handful of labels should barely move a weight


def starting_weights(is_path: bool, labels: int) -> Tensor:
    """Return `[signals]`. The names carry an attribute with no labels, and give way smoothly."""
    table = torch.tensor([STARTING_WEIGHTS[name] for name in SIGNALS])
    none, many = table[:, 2:].T if is_path else table[:, :2].T
    return none.lerp(many, labels / (labels + HALFWAY_LABELS))


def fit_weights(signals: Tensor, possible: Tensor, answers: Tensor, start: Tensor) -> Tensor:
    """Return the likeliest weights near `start`, for held-out `[rows, values, signals]`."""
    right = signals[torch.arange(len(answers)), answers].sum(dim=0)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = torch.from_numpy(point).float()
        scores = (signals @ weights).masked_fill(~possible, IMPOSSIBLE).log_softmax(dim=1)
        value = (
            STIFFNESS * (weights - start).square().sum() - scores.gather(1, answers[:, None]).sum()
        )
        expected = scores.exp().flatten() @ signals.flatten(0, 1)
        return value.item(), (expected - right + 2 * STIFFNESS * (weights - start)).double().numpy()

    found = minimize(loss, start.double().numpy(), jac=True, method="L-BFGS-B", tol=1e-5)
    return torch.from_numpy(found.x).float()
