"""The chain measures behind the interface of the `evaluate` library."""

from collections.abc import Iterable, Sequence
from typing import Any

import datasets
import evaluate

from mm_attr.metrics.chains import score_chains
from mm_attr.schema import Schema


class ChainMetric(evaluate.Metric):
    """Scores chains given as lists of values in the schema's order. Needs no network.

    A reference is one chain, with None for a blank. Where several values are right, give a
    list of accepted values for every attribute.
    """

    def __init__(self, schema: Schema, **options: Any) -> None:
        self.schema = schema
        super().__init__(**{"keep_in_memory": True} | options)

    def _info(self) -> evaluate.MetricInfo:
        cells = datasets.List(datasets.Value("string"))
        return evaluate.MetricInfo(
            description="Full-chain and per-attribute scores for product attributes.",
            citation="Arslan, Sirts, Fishel and Anbarjafari, Information 10(10), 2019.",
            features=[
                datasets.Features({"predictions": cells, "references": references})
                for references in (cells, datasets.List(cells))
            ],
        )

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
