"""Bilingual latent Dirichlet allocation, with visual words as one language (section 4.3)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional
from tqdm.auto import trange

from mm_attr.search.modeling.method import Method, Pairs, Texts

TOPICS = (32, 96)
ALPHA, BETA = 0.1, 1 / 64  # a power of two stays exact when counts are added to it
SWEEPS, AVERAGED_SWEEPS, INFERENCE_STEPS = 200, 20, 30
VISUAL_TOKENS = 100
# Repeating the few words of a text keeps the visual words from deciding the topics alone.
TEXT_REPEATS = (1, 5)


@dataclass
class _Language:
    starts: np.ndarray
    words: np.ndarray
    topics: np.ndarray
    counts: np.ndarray


class GibbsSampler:
    """Holds a topic for each token of aligned documents, given as one count matrix a language."""

    def __init__(self, corpora: Sequence[sparse.csr_array], topics: int, seed: int) -> None:
        self.generator = np.random.default_rng(seed)
        self.document_counts = np.zeros((corpora[0].shape[0], topics), np.float32)
        self.languages = []
        for corpus in corpora:
            words = np.repeat(corpus.indices, corpus.data.astype(int)).astype(np.int32)
            lengths = corpus.sum(axis=1).astype(int)
            assigned = self.generator.integers(topics, size=len(words), dtype=np.int32)
            counts = np.full((corpus.shape[1], topics), BETA, np.float32)
            np.add.at(counts, (words, assigned), 1)
            np.add.at(self.document_counts, (np.repeat(range(len(lengths)), lengths), assigned), 1)
            self.languages.append(_Language(np.cumsum([0, *lengths]), words, assigned, counts))

    def sweep(self) -> None:
        from mm_attr.search.modeling.gibbs import sweep  # only training needs numba

        for each in self.languages:
            uniforms = self.generator.random(len(each.words), np.float32)
            counts = self.document_counts, each.counts
            sweep(each.starts, each.words, each.topics, *counts, np.float32(ALPHA), uniforms)

    def run(self, sweeps: int = SWEEPS) -> list[Tensor]:
        """Return each language's `[topics, words]` distributions, averaged over the last sweeps."""
        sums = [np.zeros_like(each.counts) for each in self.languages]
        for done in trange(sweeps, desc="Gibbs sampling", leave=False):
            self.sweep()
            if done >= sweeps - AVERAGED_SWEEPS:
                sums = [s + each.counts for s, each in zip(sums, self.languages, strict=True)]
        return [torch.from_numpy(total / total.sum(axis=0)).T.contiguous() for total in sums]


def infer_topics(counts: Tensor, phi: Tensor) -> Tensor:
    """Return unseen documents' topic shares.

    Expected counts take the place of draws, so a document always gets the same answer.
    """
    theta = torch.full((len(counts), len(phi)), 1 / len(phi))
    for _ in range(INFERENCE_STEPS):
        theta = functional.normalize(ALPHA + theta * ((counts / (theta @ phi)) @ phi.T), p=1)
    return theta


def visual_counts(features: Tensor, typical: Tensor) -> Tensor:
    """Share a photo's tokens among its features, by how far each exceeds its typical value."""
    strength = (features.float().clamp(min=0) / typical - 1).clamp(min=0)
    return VISUAL_TOKENS * functional.normalize(strength, p=1)


class Bilda(Method):
    name = "bilda"

    @classmethod
    def candidates(cls, pairs: Pairs, seed: int) -> Iterator[Bilda]:
        typical = pairs.photos.clamp(min=0).mean(dim=0, dtype=torch.float32)
        typical += 0.1 * typical.mean()
        noise = torch.Generator().manual_seed(seed)
        blocks = (visual_counts(block, typical) for block in pairs.photos.split(4096))
        rounded = ((block + torch.rand(block.shape, generator=noise)).floor() for block in blocks)
        visual = sparse.vstack([sparse.csr_array(block.numpy()) for block in rounded], "csr")
        for topics in TOPICS:
            for repeats in TEXT_REPEATS:
                sampler = GibbsSampler([pairs.texts.terms * repeats, visual], topics, seed)
                text_phi, photo_phi = sampler.run()
                weights = {"text_phi": text_phi, "photo_phi": photo_phi, "typical": typical}
                yield cls(weights, {"topics": topics, "text_repeats": repeats})

    def embed_texts(self, texts: Texts) -> Tensor:
        counts = torch.from_numpy(texts.terms.toarray()) * self.settings["text_repeats"]
        return infer_topics(counts, self.weights["text_phi"])

    def embed_photos(self, features: Tensor) -> Tensor:
        counts = visual_counts(features, self.weights["typical"])
        return infer_topics(counts, self.weights["photo_phi"])

    def term_scores(self, features: Tensor, known_texts: Callable[[], Texts]) -> Tensor:
        """P(word | photo), summed over the topics (section 4.4)."""
        return self.embed_photos(features) @ self.weights["text_phi"]
