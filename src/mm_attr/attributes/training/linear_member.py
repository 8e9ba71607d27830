"""A linear classifier on n-grams, blended into the sequential model of a small catalogue.

With a few thousand rows it beats the network on whatever the text gives away, and knows nothing
of what only the photo shows. So validation rows choose the blend, for each attribute.
"""

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import torch
from datasets import Dataset
from scipy import sparse
from sklearn.svm import LinearSVC
from torch import Tensor
from torch.nn import functional

from mm_attr.attributes.modeling.base import AttributeModel
from mm_attr.attributes.modeling.encoder import NgramScorer
from mm_attr.attributes.training.collator import REFERENCES, AttributeCollator
from mm_attr.encoders.ngrams import NgramVocabulary
from mm_attr.schema.chain import UNKNOWN, Schema

MAX_NGRAMS, MAX_WEIGHTS = 50_000, 20_000_000
NETWORK_WEIGHTS = (1.0, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05)
LINEAR_WEIGHTS = (0.0, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0)
BLENDS = list(product(NETWORK_WEIGHTS, LINEAR_WEIGHTS))
BATCH_SIZE = 256

# The weights of the network's logits and of the linear scores, by attribute.
Blend = dict[str, tuple[float, float]]


def add_linear_member(
    model: AttributeModel,
    collator: AttributeCollator,
    training: Dataset,
    blend_or_validation: Blend | Dataset,
) -> Blend:
    """Fit the classifier, and attach it to the trained model and its tokenizer."""
    schema = model.schema
    rows = [row for row in training.select_columns(["text", "labels"]) if row["text"]]
    texts = [row["text"] for row in rows]
    ngrams = NgramVocabulary.train(texts, min(MAX_NGRAMS, MAX_WEIGHTS // len(schema.labels)))
    scorer = _fit(ngrams, texts, np.array([schema.encode(row["labels"]) for row in rows]), model)
    collator.processor.tokenizer.ngrams = ngrams

    blend = blend_or_validation
    if isinstance(blend, Dataset):
        blend = _choose_blend(model, scorer, collator, blend)
    for position in schema.positions:
        network_weight, linear_weight = blend[position.attribute.name]
        scorer.network_weight[position.span] = network_weight
        scorer.weight[:, position.span] *= linear_weight
        scorer.bias[position.span] *= linear_weight
    model.config.ngram_vocab_size = len(ngrams)
    model.encoder.ngrams = scorer
    return blend


def _fit(
    ngrams: NgramVocabulary, texts: list[str], chains: np.ndarray, model: AttributeModel
) -> NgramScorer:
    ids, weights = zip(*map(ngrams.encode, texts), strict=True)
    starts = np.cumsum([0, *map(len, ids)])
    features = sparse.csr_matrix(
        (np.concatenate(weights), np.concatenate(ids), starts), shape=(len(texts), len(ngrams))
    )
    scorer = NgramScorer(len(ngrams), model.schema)
    for labels in _classes(chains, model.schema):
        known = labels != UNKNOWN
        if len(set(labels[known])) < 2:
            continue
        with warnings.catch_warnings(action="ignore"):  # about rare classes and slow convergence
            fitted = LinearSVC(random_state=0).fit(features[known], labels[known])
        weight, bias = fitted.coef_, fitted.intercept_
        if len(fitted.classes_) == 2:  # scikit-learn then scores only the second class
            weight, bias = np.concatenate([-weight, weight]), np.concatenate([-bias, bias])
        scorer.weight[:, fitted.classes_] = torch.from_numpy(weight.T).float()
        scorer.bias[fitted.classes_] = torch.from_numpy(bias).float()
    return scorer.to(model.device)


def _classes(chains: np.ndarray, schema: Schema) -> Iterator[np.ndarray]:
    """Yield each attribute's labels. A path is one class, as level by level is less accurate."""
    depth = sum(position.attribute.is_path for position in schema.positions)
    if depth:  # a deeper node has a higher id
        endings = [position.no_value_id for position in schema.positions[1:depth]]
        yield np.where(np.isin(chains[:, :depth], endings), UNKNOWN, chains[:, :depth]).max(axis=1)
    yield from chains[:, depth:].T


@torch.no_grad()
def _choose_blend(
    model: AttributeModel, scorer: NgramScorer, collator: AttributeCollator, validation: Dataset
) -> Blend:
    losses = {name: torch.zeros(len(BLENDS)) for name in model.schema.names}
    for name, network, linear, legal, labels in _decisions(model, scorer, collator, validation):
        for index, (network_weight, linear_weight) in enumerate(BLENDS):
            logits = (network_weight * network + linear[linear_weight]).masked_fill(~legal, -1e9)
            losses[name][index] += functional.cross_entropy(logits, labels, reduction="sum").item()
    return {name: BLENDS[int(loss.argmin())] for name, loss in losses.items()}


def _decisions(
    model: AttributeModel, scorer: NgramScorer, collator: AttributeCollator, validation: Dataset
) -> Iterator[tuple[str, Tensor, dict[float, Tensor], Tensor, Tensor]]:
    """Yield both members' scores at each step of the right chains, among the legal labels."""
    products = validation.to_list()
    for start in range(0, len(products), BATCH_SIZE):
        batch = collator(products[start : start + BATCH_SIZE])
        inputs = {
            name: value.to(model.device) for name, value in batch.items() if name != REFERENCES
        }
        network = model.eval()(**inputs).logits
        previous = functional.pad(inputs["labels"][:, :-1].clamp(min=0), (1, 0))
        grams = inputs["ngram_ids"], inputs["ngram_weights"]
        linear = {w: scorer.step_scores(scorer(*grams, w), previous) for w in LINEAR_WEIGHTS}
        labels, has_text = inputs["labels"][:, :-1], inputs["attention_mask"][:, 0].bool()
        for step, position in enumerate(model.schema.positions):
            before = labels.clone()
            before[:, step:] = UNKNOWN
            legal = model.constraints.domain(before)[:, position.span]
            wanted = labels[:, step] - position.no_value_id
            rows = has_text & (wanted >= 0) & legal.gather(1, wanted.clamp(min=0)[:, None])[:, 0]
            here = rows, step, position.span
            scaled = {weight: scores[here] for weight, scores in linear.items()}
            yield position.attribute.name, network[here], scaled, legal[rows], wanted[rows]
