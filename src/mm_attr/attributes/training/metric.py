"""The chain measures behind the interface of the `evaluate` library."""

from collections.abc import Iterable, Sequence
from typing import Any

import datasets
import evaluate

from mm_attr.metrics.chains import score_chains
from mm_attr.schema.chain import Schema
from mm_attr.schema.values import accepted_values


class ChainMetric(evaluate.Metric):
    """Scores chains given as lists of values in the schema's order. Needs no network.

    A cell of a reference is a value, a list of values of which any is right, or None for a blank.
    """

    def __init__(self, schema: Schema, **options: Any) -> None:
        self.schema = schema
        super().__init__(**{"keep_in_memory": True} | options)

    def _info(self) -> evaluate.MetricInfo:
        cells = datasets.List(datasets.Value("string"))
        return evaluate.MetricInfo(
            description="Full-chain and per-attribute scores for product attributes.",
            citation="Arslan, Sirts, Fishel and Anbarjafari, Information 10(10), 2019.",
            features=datasets.Features({"predictions": cells, "references": datasets.List(cells)}),
        )

    def add_batch(self, *, predictions: Sequence[Any], references: Sequence[Any]) -> None:
        """Add chains to be scored."""
        accepted = [[accepted_values(cell) for cell in chain] for chain in references]
        super().add_batch(predictions=predictions, references=accepted)

    def add(self, *, prediction: Sequence[Any], reference: Sequence[Any]) -> None:
        """Add one chain to be scored."""
        self.add_batch(predictions=[prediction], references=[reference])

    def _compute(
        self,
        predictions: Sequence[Sequence[str | None]],
        references: Sequence[Sequence[Any]],
        training_chains: Iterable[Sequence[str]] | None = None,
    ) -> dict[str, Any]:
        """Returns the mapping of `score_chains`."""
        return score_chains(
            [dict(zip(self.schema.names, chain, strict=True)) for chain in predictions],
            [dict(zip(self.schema.names, chain, strict=True)) for chain in references],
            self.schema,
            None if training_chains is None else set(map(tuple, training_chains)),
        )
