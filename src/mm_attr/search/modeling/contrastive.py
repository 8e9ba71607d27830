"""The default method: contrastive towers, blended with CCA and optionally with SigLIP.

Each member gives unit vectors. They are weighted, joined and reduced to one short vector.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import product

import numpy as np
import torch
from scipy import sparse
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn import functional

from mm_attr.encoders.weights import prefixed, unprefixed
from mm_attr.search.modeling.cca import Covariances
from mm_attr.search.modeling.method import Method, Pairs, Texts, project, standardised, standardiser
from mm_attr.search.modeling.towers import SIZE, Plan, photo_tower, train_towers

CCA_GRAMS, TEXT_RIDGE, PHOTO_RIDGE = 2500, 1.0, 1.5
SIGLIP_SHARES, HUB_SHARES = (0.25, 0.5, 1.0), (0.5, 0.75)
SAMPLE_ROWS, MAX_CENTRES, TEXTS_PER_CENTRE, HUB_TEMPERATURE = 4000, 800, 5, 0.08
TERM_STEPS, TERM_BATCH = 400, 512


class Contrastive(Method):
    """A photo's last value is minus its hubness: how well it matches any text at all.

    Without that, a few typical photos would crowd out the right one for many queries.
    """

    name = "contrastive"

    @classmethod
    def candidates(cls, pairs: Pairs, seed: int) -> Iterator[Contrastive]:
        torch.manual_seed(seed)
        plan = Plan.of(len(pairs.photos))
        members, count = cls(_train_members(pairs, plan)), len(plan.temperatures)
        rows = torch.randperm(len(pairs.photos))[:SAMPLE_ROWS]
        siglip = pairs.texts.pretrained and pairs.texts.pretrained(rows.numpy())
        if siglip is not None:  # its photos and its texts lie in two separate cones
            photo_mean = functional.normalize(pairs.photos[rows, -siglip.shape[1] :].float()).mean(
                0
            )
            means = {"siglip_text_mean": siglip.mean(dim=0), "siglip_photo_mean": photo_mean}
            members = cls({**members.weights, **means})
        texts = members._text_members(pairs.texts.grams[rows.numpy()], siglip)
        photos = members._photo_members(pairs.photos[rows])
        terms = _fit_terms(members, pairs)

        for cca_share, siglip_share in product(
            plan.cca_shares, [0.0] if siglip is None else SIGLIP_SHARES
        ):
            shares = torch.tensor([*[1 / count] * count, cca_share, siglip_share][: len(texts)])
            widths = torch.tensor([member.shape[1] for member in texts])
            scale = (shares / shares.sum()).sqrt().repeat_interleave(widths)
            joined = torch.cat([torch.cat(texts, dim=1), torch.cat(photos, dim=1)]) * scale
            size = SIZE if siglip is None else 2 * SIZE
            basis = torch.linalg.eigh(joined.T @ joined).eigenvectors[:, 1 - size :]
            weights = {"basis": scale[:, None] * basis, **_centres(joined[: len(rows)] @ basis)}
            for hub_share in HUB_SHARES:
                settings = {"cca": cca_share, "siglip": siglip_share, "hubness": hub_share}
                yield cls({**members.weights, **weights, **terms}, settings)

    def _towers(self) -> list[dict[str, Tensor]]:
        count = sum(name.endswith(".words") for name in self.weights)
        return [unprefixed(f"tower{index}.", self.weights) for index in range(count)]

    def _text_members(self, grams: sparse.csr_array, siglip: Tensor | None) -> list[Tensor]:
        weights, grams = self.weights, _tf_idf(grams, self.weights["idf"])
        members = [project(grams, tower["words"]) for tower in self._towers()]
        members.append(project(grams[:, : len(weights["u"])], weights["u"]) - weights["u_mean"])
        # A text with no word of the catalogue's is left to SigLIP.
        has_words = torch.from_numpy(np.diff(grams.indptr) > 0)[:, None]
        members = [member * has_words for member in members]
        if siglip is not None:
            members.append(siglip - weights["siglip_text_mean"])
        return list(map(functional.normalize, members))

    def _photo_members(self, features: Tensor) -> list[Tensor]:
        scaled = standardised(features, self.weights)
        members = [photo_tower(scaled, tower) for tower in self._towers()]
        members.append(scaled @ self.weights["v"])
        if (mean := self.weights.get("siglip_photo_mean")) is not None:
            members.append(functional.normalize(features[:, -len(mean) :].float()) - mean)
        return list(map(functional.normalize, members))

    def embed_texts(self, texts: Texts) -> Tensor:
        members = self._text_members(
            texts.grams, texts.pretrained and texts.pretrained(slice(None))
        )
        return functional.pad(torch.cat(members, dim=1) @ self.weights["basis"], (0, 1), value=1)

    def embed_photo_queries(self, features: Tensor) -> Tensor:
        joined = torch.cat(self._photo_members(features), dim=1)
        return functional.pad(functional.normalize(joined @ self.weights["basis"]), (0, 1))

    def embed_photos(self, features: Tensor) -> Tensor:
        vectors = self.embed_photo_queries(features)
        matches = vectors[:, :-1] @ self.weights["centres"].T / HUB_TEMPERATURE
        hubness = HUB_TEMPERATURE * (matches + self.weights["centre_shares"].log()).logsumexp(dim=1)
        vectors[:, -1] = -self.settings["hubness"] * hubness
        return vectors

    def term_scores(self, features: Tensor, known_texts: Callable[[], Texts]) -> Tensor:
        return _term_logits(self._photo_members(features), self.weights).sigmoid()


def _tf_idf(grams: sparse.csr_array, idf: Tensor) -> sparse.csr_array:
    weighted = sparse.csr_array(
        (idf.numpy()[grams.indices], grams.indices, grams.indptr), grams.shape
    )
    lengths = np.sqrt(weighted.power(2).sum(axis=1))
    weighted.data /= np.repeat(lengths, np.diff(grams.indptr))
    return weighted


def _train_members(pairs: Pairs, plan: Plan) -> dict[str, Tensor]:
    counts = torch.from_numpy((pairs.texts.grams > 0).sum(axis=0))
    weights = standardiser(pairs.photos)
    weights["scale"] *= pairs.emphasis
    weights["idf"] = 1 + ((1 + len(pairs.photos)) / (1 + counts)).log()
    grams = _tf_idf(pairs.texts.grams, weights["idf"])

    covariances = Covariances.of(grams[:, :CCA_GRAMS], pairs.photos, weights)
    u, v, correlations = covariances.directions(TEXT_RIDGE, PHOTO_RIDGE, SIZE)
    weights |= {"u": u * correlations**2, "v": v * correlations**2}
    weights["u_mean"] = covariances.text_mean @ weights["u"]

    scaled = torch.cat([standardised(b, weights).bfloat16() for b in pairs.photos.split(4096)])
    for index, temperature in enumerate(plan.temperatures):
        weights |= prefixed(
            f"tower{index}.", train_towers(grams, scaled, pairs.text_ids, temperature)
        )
    return weights


def _centres(texts: Tensor) -> dict[str, Tensor]:
    """Stand for the training texts by clusters of them, so that the model keeps no product."""
    distinct = texts.unique(dim=0)
    count = max(1, min(MAX_CENTRES, len(distinct) // TEXTS_PER_CENTRE))
    clusters = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0).fit(distinct)
    sizes = torch.from_numpy(np.bincount(clusters.labels_, minlength=count))
    centres = torch.from_numpy(clusters.cluster_centers_).float()
    return {"centres": functional.normalize(centres), "centre_shares": sizes / sizes.sum()}


def _term_logits(members: list[Tensor], weights: Mapping[str, Tensor]) -> Tensor:
    return torch.cat(members, dim=1) @ weights["terms"] + weights["term_bias"]


def _fit_terms(members: Contrastive, pairs: Pairs) -> dict[str, Tensor]:
    """Logistic regression from the members' photo vectors to each term of the vocabulary."""
    blocks = (torch.cat(members._photo_members(b), dim=1) for b in pairs.photos.split(4096))
    vectors, present = torch.cat(list(blocks)), (pairs.texts.terms > 0).astype(np.float32)
    weights = {
        "terms": torch.zeros(vectors.shape[1], present.shape[1], requires_grad=True),
        "term_bias": torch.from_numpy(present.mean(axis=0)).float().logit(1e-4).requires_grad_(),
    }
    optimiser = torch.optim.Adam(weights.values(), 0.03, fused=True)
    for rows in torch.randint(len(vectors), (TERM_STEPS, TERM_BATCH)):
        wanted = torch.from_numpy(present[rows.numpy()].toarray())
        logits = _term_logits([vectors[rows]], weights)
        functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum").backward()
        optimiser.step()
        optimiser.zero_grad()
    return {name: weight.detach() for name, weight in weights.items()}
