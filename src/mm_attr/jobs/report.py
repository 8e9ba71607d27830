"""One self-contained HTML page about a fill. Its size does not grow with the catalogue."""

import base64
import heapq
import io
from itertools import count
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from PIL import Image, ImageOps

from mm_attr.data.downloads import PhotoDownloader
from mm_attr.data.files import written_whole
from mm_attr.images import WHITE, open_photo, try_photos
from mm_attr.inference.attention import attention_for
from mm_attr.inference.calibration import THRESHOLDS, Curve
from mm_attr.inference.prediction import Prediction
from mm_attr.jobs.prediction import PredictionRun
from mm_attr.jobs.review import FillSummary

DOUBTFUL_PRODUCTS = 48
THUMBNAIL_SIDE = 200
MIN_PLOTTED_CELLS = 10


class Report:
    """Keeps the most doubtful cells of each attribute while a fill runs."""

    def __init__(self, run: PredictionRun) -> None:
        self.run = run
        self._doubtful: dict[str, list[Any]] = {name: [] for name in run.predictor.schema.names}
        self._order = count()

    def consider(self, product: dict[str, Any], prediction: Prediction, name: str) -> None:
        if (confidence := prediction.confidences.get(name)) is not None:
            heap = self._doubtful[name]
            heapq.heappush(heap, (-confidence, next(self._order), product, prediction))
            if len(heap) > max(1, DOUBTFUL_PRODUCTS // len(self._doubtful)):
                heapq.heappop(heap)

    def write(self, out: Path, summary: FillSummary) -> None:
        environment = Environment(loader=PackageLoader("mm_attr", "templates"), autoescape=True)
        environment.filters["percent"] = lambda x: "n/a" if x is None else f"{100 * x:.1f}%"
        attributes = [self._attribute(name, summary) for name in self._doubtful]
        precisions = [precision for each in attributes for _, precision in each["curve"]]
        page = environment.get_template("report.html").render(
            summary=summary,
            attributes=attributes,
            lowest_precision=int(10 * min([0.9, *precisions])) / 10,
            cards=[
                self._card(name, *entry[2:])
                for name, heap in self._doubtful.items()
                for entry in sorted(heap, reverse=True)
            ],
        )
        with written_whole(out) as partial:
            partial.write_text(page, encoding="utf-8")

    def _attribute(self, name: str, summary: FillSummary) -> dict[str, Any]:
        calibration, config = self.run.predictor.calibration, self.run.predictor.model.config
        evidence = next(iter(summary.evidence.most_common(1)), (config.inputs,))[0]
        curve = calibration.curve(evidence, name) if calibration else Curve()
        needed = curve.threshold(summary.precision) if summary.precision else 0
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

    def _card(self, name: str, product: dict[str, Any], prediction: Prediction) -> dict[str, Any]:
        predictor = self.run.predictor
        location = PhotoDownloader().fetch_all([self.run.uses_photos and product["image"]])
        (photo,) = try_photos(lambda each: open_photo(each, THUMBNAIL_SIDE), location)
        photo = photo if isinstance(photo, Image.Image) else None
        text = product["text"] if self.run.uses_text else ""
        return {
            "id": product["id"],
            "text": text,
            "attribute": name,
            "options": [*prediction.estimates[name].choices[:1], *prediction.alternatives[name]],
            "problems": prediction.problems.values(),
            "photo": photo and _data_url(photo, predictor.processor.image_size),
            "attention": attention_for(predictor, text, photo, prediction.values, name),
        }


def _data_url(photo: Image.Image, model_size: list[int]) -> str:
    """Frame the photo as the model saw it, so that the attention grid lines up."""
    height, width = (side * THUMBNAIL_SIDE // max(model_size) for side in model_size)
    file = io.BytesIO()
    ImageOps.pad(photo, (width, height), color=WHITE).save(file, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
