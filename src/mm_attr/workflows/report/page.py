"""One self-contained HTML page about a fill. Its size does not grow with the catalogue."""

import heapq
from itertools import count
from pathlib import Path
from typing import Any

from mm_attr.attributes.predicting.run import PredictionRun
from mm_attr.attributes.trust.curves import THRESHOLDS, Curve
from mm_attr.attributes.trust.policy import Policy
from mm_attr.catalogue.photos.locations import may_be_shown
from mm_attr.schema.product import Product
from mm_attr.workflows.fill.summary import FillSummary
from mm_attr.workflows.report.cards import Card, render, shown_photo

DOUBTFUL_PRODUCTS = 48
MIN_PLOTTED_CELLS = 10


class Report:
    """Keeps the most doubtful cells of each attribute while a fill runs."""

    def __init__(self, run: PredictionRun, photo_folders: list[Path]) -> None:
        self.run, self.photo_folders = run, photo_folders
        self._doubtful: dict[str, list[Any]] = {name: [] for name in run.predictor.schema.names}
        self._order = count()

    def consider(self, product: Product, confidences: dict[str, float]) -> None:
        for name, confidence in confidences.items():
            heap = self._doubtful[name]
            heapq.heappush(heap, (-confidence, next(self._order), product))
            if len(heap) > max(1, DOUBTFUL_PRODUCTS // len(self._doubtful)):
                heapq.heappop(heap)

    def write(self, out: Path, summary: FillSummary, policy: Policy) -> None:
        attributes = [self._attribute(name, summary, policy) for name in self._doubtful]
        precisions = [precision for each in attributes for _, precision in each["curve"]]
        run, config = self.run, self.run.predictor.model.config
        page = render(
            "workflows/report/report.html",
            inputs=" and ".join(["text"] * run.uses_text + ["photos"] * run.uses_photos),
            # Confusions were counted with every input that the model reads.
            reads_all=(run.uses_text, run.uses_photos) == (config.uses_text, config.uses_image),
            summary=summary,
            attributes=attributes,
            lowest_precision=int(10 * min([0.9, *precisions])) / 10,
            cards=[
                (product.id, self._card(name, product))
                for name, heap in self._doubtful.items()
                for *_, product in sorted(heap, reverse=True)
            ],
        )
        out.write_text(page, encoding="utf-8")

    def _attribute(self, name: str, summary: FillSummary, policy: Policy) -> dict[str, Any]:
        calibration, evidence = self.run.predictor.calibration, summary.usual_context(name)
        curve = calibration.curve(evidence, name) if calibration else Curve()
        needed = policy.threshold(evidence, name)
        record = dict(zip(THRESHOLDS, zip(curve.written, curve.right, strict=True), strict=False))
        written, right = record.get(needed, (0, 0))
        return {
            "name": name,
            "blank": summary.blank[name],
            "filled": summary.filled[name],
            "accuracy": curve.right[0] / curve.cells if curve.cells else None,
            "precision": right / written if written else None,
            "curve": [
                (n / curve.cells, r / n) for n, r in record.values() if n >= MIN_PLOTTED_CELLS
            ],
            "confusions": calibration.confusions.get(name, []) if calibration else [],
        }

    def _card(self, name: str, product: Product) -> Card:
        (request,), predictor = self.run.requests([product]), self.run.predictor
        (prediction,) = predictor.predict_many([request])
        self.run.drop_expected_problems(prediction)
        photo = (
            shown_photo(request.photo) if may_be_shown(product.photo, self.photo_folders) else None
        )
        return Card.build(predictor, request.text, photo, prediction, name)
