"""Which labels may come next, given the schema, the chain so far and the known values."""

import torch
from torch import Tensor
from torch.nn import functional
from transformers import LogitsProcessor

from mm_attr.schema.chain import EOS, UNKNOWN, Schema
from mm_attr.schema.values import NO_VALUE


class ChainConstraints:
    """A schema as tensors. A domain is a `[batch, labels]` mask of the labels still possible.

    The links form a forest, so one pass up and one down leaves exactly the labels that some
    legal chain uses. Decoding therefore never meets a dead end, in any order of attributes.
    """

    def __init__(self, schema: Schema, hierarchy: bool = True) -> None:
        links = schema.links if hierarchy else []
        parent_of = {link.child: link.parent for link in links}

        def depth(position: int) -> int:
            return 1 + depth(parent_of[position]) if position in parent_of else 0

        def root(position: int) -> int:
            return root(parent_of[position]) if position in parent_of else position

        self.length = len(schema.positions)
        self.spans = [position.span for position in schema.positions]
        root_of = {p: root(p) for p in (*parent_of, *parent_of.values())}
        self.trees = {p: [n for n in root_of if root_of[n] == root_of[p]] for p in root_of}
        downward = [
            (link.child, link.parent, torch.tensor(link.pairs).T)
            for link in sorted(links, key=lambda link: depth(link.child))
        ]
        self._passes = [
            *((parent, pairs[0], pairs[1]) for _, parent, pairs in reversed(downward)),
            *((child, pairs[1], pairs[0]) for child, _, pairs in downward),
        ]
        self.no_value_ids = torch.tensor([span.start for span in self.spans], dtype=torch.long)
        # BOS stands before the first position and EOS after the last.
        self.position_of = torch.full((len(schema.labels),), -1)
        self.position_of[EOS] = self.length
        self.writable = torch.ones(len(schema.labels), dtype=torch.bool)
        for index, position in enumerate(schema.positions):
            self.position_of[position.span] = index
            self.writable[position.no_value_id] = (
                position.level > 0 or index in parent_of or NO_VALUE in position.attribute.values
            )

    def domain(self, fixed: Tensor) -> Tensor:
        """Return the labels that fit `fixed`: `[batch, positions]`, `UNKNOWN` where free."""
        device = fixed.device
        free = fixed.new_full((len(fixed), 1), UNKNOWN)
        required = torch.cat([free, fixed, free], dim=1)[:, self.position_of.to(device) + 1]
        label_ids = torch.arange(len(self.position_of), device=device)
        domain = ((required == UNKNOWN) & self.writable.to(device)) | (required == label_ids)
        for target, target_ids, source_ids in self._passes:
            span = self.spans[target]
            support = torch.zeros(len(domain), span.stop - span.start, device=device)
            sources = domain[:, source_ids.to(device)].float()
            domain[:, span] &= (
                support.index_add_(1, target_ids.to(device) - span.start, sources) > 0
            )
        return domain

    def legal(self, fixed: Tensor, step: int) -> Tensor:
        """Return one position's part of the domain. Many rows agree on all that it depends on."""
        span, required = self.spans[step], fixed[:, step, None]
        if step not in self.trees:
            label_ids = torch.arange(span.start, span.stop, device=fixed.device)
            return (required == label_ids) | (
                (required == UNKNOWN) & self.writable[span].to(fixed.device)
            )
        distinct, rows = fixed[:, self.trees[step]].unique(dim=0, return_inverse=True)
        alone = fixed.new_full((len(distinct), self.length), UNKNOWN)
        alone[:, self.trees[step]] = distinct
        return self.domain(alone)[:, span][rows]

    def over_trees(self, chances: Tensor) -> Tensor:
        """Multiply `[batch, positions]` chances over each hierarchy, for all of its positions."""
        trees = (self.trees.get(step, [step]) for step in range(self.length))
        return torch.stack([chances[:, tree].prod(dim=1) for tree in trees], dim=1)

    def contradicted(self, known: Tensor) -> Tensor:
        """Mark, in `[batch, positions]`, each hierarchy whose known values exclude each other."""
        if (known == UNKNOWN).all():
            return torch.zeros_like(known, dtype=torch.bool)
        domain = self.domain(known)
        return torch.stack([~domain[:, span].any(dim=1) for span in self.spans], dim=1)

    def log_probabilities(
        self, logits: Tensor, step: int, chains: Tensor, known: Tensor | None
    ) -> Tensor:
        """Normalise one position's logits over the labels that may follow each of `chains`.

        Known values then remove labels without renormalising. A beam's score is thus the joint
        probability of the whole chain, and a value known late in it informs the ones before.
        `known` has a row for each product, and `chains` is `UNKNOWN` from `step` on.
        """
        legal = self.legal(chains, step)
        scores = logits.masked_fill(~legal, torch.finfo(logits.dtype).min).log_softmax(dim=-1)
        if known is not None:
            known = known.repeat_interleave(len(chains) // len(known), dim=0)
            legal = legal & self.legal(chains.where(chains != UNKNOWN, known), step)
        return scores.masked_fill(~legal, -torch.inf)


class ChainLogitsProcessor(LogitsProcessor):
    """Applies the constraints inside transformers' `generate`."""

    def __init__(self, constraints: ChainConstraints, known: Tensor | None = None) -> None:
        self.constraints = constraints
        self.known = known

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        constraints, step = self.constraints, input_ids.shape[1] - 1
        result = torch.full_like(scores, -torch.inf)
        if step >= constraints.length:
            result[:, EOS] = 0
            return result
        chains = functional.pad(input_ids[:, 1:], (0, constraints.length - step), value=UNKNOWN)
        span = constraints.spans[step]
        result[:, span] = constraints.log_probabilities(scores[:, span], step, chains, self.known)
        return result
