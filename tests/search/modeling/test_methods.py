"""The pieces of the search paper, against independent mathematics."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch
from scipy import linalg, sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln
from sklearn.cross_decomposition import CCA

from mm_attr.search.modeling import bilda
from mm_attr.search.modeling.cca import Covariances
from mm_attr.search.modeling.towers import contrastive_loss


@pytest.fixture
def views():
    generator = np.random.default_rng(0)
    shared = generator.normal(size=(400, 3)) * [3, 1.5, 0.7]
    mixed = (
        shared @ generator.normal(size=(3, n)) + generator.normal(size=(400, n)) for n in (6, 8)
    )
    text, photos = (view.astype(np.float32) + 1 for view in mixed)
    unscaled = {"mean": torch.zeros(8), "scale": torch.ones(8)}
    return text, photos, Covariances.of(sparse.csr_array(text), torch.tensor(photos), unscaled)


def test_cca_agrees_with_scikit_learn(views):
    text, photos, covariances = views
    u, v, correlations = (each.numpy() for each in covariances.directions(0, 0, 3))
    theirs = CCA(3, max_iter=5000, tol=1e-12).fit_transform(text, photos)
    for k in range(3):
        assert correlations[k] == pytest.approx(
            np.corrcoef(theirs[0][:, k], theirs[1][:, k])[0, 1], abs=1e-3
        )
        assert abs(np.corrcoef(text @ u[:, k], theirs[0][:, k])[0, 1]) > 0.999
        assert abs(np.corrcoef(photos @ v[:, k], theirs[1][:, k])[0, 1]) > 0.999


def test_regularised_cca_solves_its_eigenproblem(views):
    text, photos, covariances = views
    whole = np.cov(np.hstack([text, photos]).T, bias=True)
    blocks = whole[:6, :6], whole[6:, 6:]
    ridged = [block + 0.5 * block.diagonal().mean() * np.eye(len(block)) for block in blocks]
    values = linalg.eigvalsh(whole - linalg.block_diag(*blocks), linalg.block_diag(*ridged))
    assert covariances.directions(0.5, 0.5, 3)[2].numpy() == pytest.approx(values[:-4:-1], abs=1e-3)


def test_bilda_recovers_planted_topics_in_both_languages():
    generator = np.random.default_rng(0)
    planted = [generator.dirichlet(np.full(words, 0.1), 5) for words in (60, 90)]
    theta = generator.dirichlet(np.full(5, 0.1), 500)
    counts = [generator.multinomial(40, theta @ phi).astype(np.float32) for phi in planted]
    found = bilda.GibbsSampler([sparse.csr_array(c[:400]) for c in counts], 5, seed=0).run(300)
    distances = [
        abs(a[:, None] - b.numpy()).sum(axis=2) / 2 for a, b in zip(planted, found, strict=True)
    ]
    rows, order = linear_sum_assignment(distances[0])
    assert max(each[rows, order].max() for each in distances) < 0.08  # one order fits both
    for unseen, phi in zip(counts, found, strict=True):
        inferred = bilda.infer_topics(torch.tensor(unseen[400:]), phi)[:, order].numpy()
        assert abs(inferred - theta[400:]).sum(axis=1).mean() / 2 < 0.1


def test_the_sampler_draws_from_the_exact_posterior(monkeypatch):
    monkeypatch.setattr(bilda, "BETA", 0.5)
    monkeypatch.setattr(bilda, "ALPHA", 0.7)
    tokens = [(0, 0), (0, 1), (1, 0)]  # the language and the word, in one document

    def probability(topics):
        counts = np.zeros((2, 2, 3))
        for (language, word), topic in zip(tokens, topics, strict=True):
            counts[language, word, topic] += 1
        words = gammaln(counts + 0.5).sum() - gammaln(counts.sum(axis=1) + 1).sum()
        return math.exp(words + gammaln(counts.sum(axis=(0, 1)) + 0.7).sum())

    exact = {topics: probability(topics) for topics in itertools.product(range(3), repeat=3)}
    sampler = bilda.GibbsSampler([sparse.csr_array([[1.0, 1]]), sparse.csr_array([[1.0, 0]])], 3, 0)
    seen = Counter()
    for _ in range(20_000):
        sampler.sweep()
        seen[tuple(np.concatenate([each.topics for each in sampler.languages]))] += 1
    for topics, weight in exact.items():
        assert seen[topics] / seen.total() == pytest.approx(weight / sum(exact.values()), abs=0.012)


def test_products_that_share_a_text_are_not_negatives():
    same = torch.ones(2, 4)
    assert contrastive_loss(same, same, torch.tensor([5, 5]), 0.1) == 0
    assert contrastive_loss(same, same, torch.tensor([5, 6]), 0.1) == pytest.approx(math.log(2))
