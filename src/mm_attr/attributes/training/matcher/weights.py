"""How far to believe each signal: a starting point, which held-out labels then move."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.modeling.matcher.scorer import MEMBER_SIGNALS, SIGNALS

# For an attribute with no labels and with many, then the same for a path.
STARTING_WEIGHTS = {
    "photo": (1.75, 1.4, 1.0, 0.5),
    "title": (0.1, 0.15, 0.3, 0.3),
    "head": (0.4, 0.1, 1.45, 0.45),
    "last": (0.4, 0.1, 0.0, 0.3),
    "usual photo": (-1.5, -1.4, -0.5, -0.3),
    "usual title": (-0.1, -0.1, -0.3, -0.25),
    "usual head": (-0.3, -0.2, -0.3, -0.45),
    "usual last": (-0.3, -0.2, -0.25, -0.2),
    "popularity": (1.2, -0.3, 1.9, 0.0),
    "overlap": (0.55, 0.6, 0.55, 0.5),
    "words in head": (0.55, 0.45, 0.6, 0.15),
    "words in opening": (0.0, 0.05, 0.25, 0.0),
    "words in text": (-0.2, -0.15, 0.5, 0.05),
    "letters in head": (0.6, 0.4, 0.2, 0.05),
    "letters in opening": (0.3, 0.25, 0.05, 0.0),
    "letters in text": (0.2, 0.1, 0.2, 0.0),
    "long mention": (0.5, 0.55, 0.25, 0.0),
    "plainness": (0.6, 0.0, 0.0, 0.0),
    "depth": (0.0, 0.0, -0.1, -0.35),
    "branch size": (0.0, 0.0, -0.55, -0.4),
    "path's meaning": (0.0, 0.0, 0.7, 0.25),
    "path in head": (0.0, 0.0, 0.55, 0.15),
    "path in text": (0.0, 0.0, 0.45, 0.15),
    "count": (0.1, 0.3, 0.0, 0.2),
    "seen": (-0.1, -0.15, 2.0, 2.0),
    "branch count": (0.0, 0.0, 0.6, 0.55),
    "branch": (0.0, 0.0, 0.8, 0.6),
    "nearest": (0.0, 0.05, 0.0, 0.5),
    "siblings": (0.7, 0.7, 0.7, 0.7),
    "photos": (0.35, 0.65, 0.5, 0.5),
    "texts": (0.6, 1.25, 1.3, 1.3),
    "both": (0.1, 0.0, 0.5, 0.5),
    "photo profiles": (0.0, 0.3, 0.3, 0.3),
    "text profiles": (-0.05, 0.3, 0.1, 0.35),
    "later": (0.3, 0.1, 0.0, 0.0),
    "earlier": (0.05, 0.2, 0.0, 0.0),
}
HALFWAY_LABELS = 20
STIFFNESS = 8.0  # a handful of labels should barely move a weight
MEMBER_STIFFNESS = 2.0
# With no labels a set has one member, which is as likely as the chain says.
STARTING_MEMBER_WEIGHTS = torch.tensor([0.0] * len(MEMBER_SIGNALS) + [1.0, 0.0, 0.0])

# Takes scores, and returns their negative log-likelihood and what each expects of the answers.
Likelihood = Callable[[Tensor], tuple[Tensor, Tensor]]


def starting_weights(is_path: bool, labels: int) -> Tensor:
    """Return `[signals]`. The names carry an attribute with no labels, and give way smoothly."""
    table = torch.tensor([STARTING_WEIGHTS[name] for name in SIGNALS])
    none, many = table[:, 2:].T if is_path else table[:, :2].T
    return none.lerp(many, labels / (labels + HALFWAY_LABELS))


def with_unlabelled_photos(text_weights: Tensor, is_path: bool) -> Tensor:
    """Add photos, as with no labels, to what labelled products without any taught about the text.

    Those were plainly other products than these, so how common each value is there is taken out.
    """
    is_photo = torch.tensor([name in ("photo", "usual photo") for name in SIGNALS])
    weights = starting_weights(is_path, 0).where(is_photo, text_weights)
    weights[SIGNALS.index("count")] -= 1
    return weights


def fit_choice(
    signals: Tensor,
    stands_for: Tensor,
    answers: Tensor,
    start: Tensor,
    stiffness: float = STIFFNESS,
) -> Tensor:
    """Return the likeliest weights near `start`, for choosing one of several values.

    `signals` is `[rows, candidates, signals]`, and `answers` masks the right candidates.
    `stands_for` counts the values that each candidate stands for: none if it is impossible.
    """
    shares, offsets = functional.normalize(answers.float(), p=1), stands_for.log().clamp(min=-1e4)

    def likelihood(scores: Tensor) -> tuple[Tensor, Tensor]:
        logs = (scores + offsets).log_softmax(dim=1)
        return -(shares * logs).sum(), logs.exp() - shares

    return _fit(signals, likelihood, start, stiffness)


def fit_members(signals: Tensor, stands_for: Tensor, answers: Tensor) -> Tensor:
    """As `fit_choice`, for a yes or a no to each value."""

    def likelihood(odds: Tensor) -> tuple[Tensor, Tensor]:
        losses = functional.softplus(odds) - answers * odds
        return (losses * stands_for).sum(), (odds.sigmoid() - answers.float()) * stands_for

    return _fit(signals, likelihood, STARTING_MEMBER_WEIGHTS, MEMBER_STIFFNESS)


def candidates(merits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return each row's best `count` values and as many others, and how many each stands for.

    Without the others, weights would drift to where a value that was left out wins.
    """
    rows, values = merits.shape
    if values <= 2 * count:
        return torch.arange(values).expand(rows, -1), torch.ones(rows, values)
    step = (values - count) // count
    starts = torch.arange(rows)[:, None] * 7919 % step
    ranks = torch.cat(
        [torch.arange(count).expand(rows, -1), count + starts + step * torch.arange(count)], 1
    )
    stands_for = torch.tensor([1, (values - count) / count]).repeat_interleave(count)
    return merits.argsort(dim=1, descending=True).gather(1, ranks), stands_for.expand(rows, -1)


def _fit(signals: Tensor, likelihood: Likelihood, start: Tensor, stiffness: float) -> Tensor:
    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = torch.from_numpy(point).float()
        value, errors = likelihood(signals @ weights)
        slope = errors.flatten() @ signals.flatten(0, 1) + 2 * stiffness * (weights - start)
        return float(value + stiffness * (weights - start).square().sum()), slope.double().numpy()

    found = minimize(loss, start.double().numpy(), jac=True, method="L-BFGS-B", tol=1e-5)
    return torch.from_numpy(found.x).float()
