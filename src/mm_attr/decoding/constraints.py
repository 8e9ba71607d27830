"""Which labels may come next, given the schema, the chain so far and the known values."""

import torch
from torch import Tensor
from transformers import LogitsProcessor

from mm_attr.schema import EOS, NO_VALUE, UNKNOWN, Schema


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

        self.length = len(schema.positions)
        self.spans = [position.span for position in schema.positions]
        self.linked = {*parent_of, *parent_of.values()}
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
            support = torch.zeros(domain.shape, device=device)
            support.index_add_(1, target_ids.to(device), domain[:, source_ids.to(device)].float())
            domain[:, self.spans[target]] &= support[:, self.spans[target]] > 0
        return domain

    def contradicted(self, known: Tensor) -> Tensor:
        """Mark, in `[batch, positions]`, each hierarchy whose known values exclude each other."""
        domain = self.domain(known)
        return torch.stack([~domain[:, span].any(dim=1) for span in self.spans], dim=1)


class ChainLogitsProcessor(LogitsProcessor):
    """Turns logits into log-probabilities over the legal labels.

    Known values then remove labels without renormalising. A beam's score is thus the joint
    probability of the whole chain, and a value known late in it informs the ones before.
    """

    def __init__(self, constraints: ChainConstraints, known: Tensor | None = None) -> None:
        self.constraints = constraints
        self.known = known

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        constraints, step = self.constraints, input_ids.shape[1] - 1
        legal = (constraints.position_of == step) & constraints.writable
        legal = legal.to(scores.device).expand_as(scores)
        fixed = input_ids.new_full((len(input_ids), constraints.length), UNKNOWN)
        fixed[:, :step] = input_ids[:, 1:]
        if step in constraints.linked:
            legal = legal & constraints.domain(fixed)
        scores = scores.masked_fill(~legal, torch.finfo(scores.dtype).min).log_softmax(dim=-1)
        if self.known is not None:
            known = self.known.repeat_interleave(len(input_ids) // len(self.known), dim=0)
            fixed[:, step:] = known[:, step:]
            legal = legal & constraints.domain(fixed)
        return scores.masked_fill(~legal, -torch.inf)
