"""What the jobs share: running a predictor over a stream of products."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from tqdm.auto import tqdm

from mm_attr.data.downloads import PhotoDownloader
from mm_attr.data.layout import Layout
from mm_attr.errors import InputError
from mm_attr.inference.prediction import NO_PHOTO, NO_TEXT, Prediction
from mm_attr.inference.predictor import ALTERNATIVES, BATCH_SIZE, AttributePredictor
from mm_attr.models.configuration import INPUTS
from mm_attr.problems import Problems

CHUNK_ROWS = 8 * BATCH_SIZE

ModelSource = str | os.PathLike[str] | AttributePredictor


@dataclass
class PredictionRun:
    """A predictor, the inputs that it may use, and the problems met so far."""

    predictor: AttributePredictor
    uses_text: bool
    uses_photos: bool
    problems: Problems

    @classmethod
    def start(
        cls, model: ModelSource, inputs: str, problems: Problems | None = None
    ) -> "PredictionRun":
        if inputs not in INPUTS:
            raise InputError(f"--inputs is one of {', '.join(INPUTS)}, not {inputs!r}.")
        if not isinstance(model, AttributePredictor):
            model = AttributePredictor.from_pretrained(model)
        config = model.model.config
        text, photos = (
            config.uses_text and inputs != "image",
            config.uses_image and inputs != "text",
        )
        if not text and not photos:
            raise InputError(f"The model reads only {config.inputs}. Leave out --inputs {inputs}.")
        return cls(model, text, photos, problems or Problems())

    @property
    def layout(self) -> Layout:
        """The columns that the model was trained on, less the inputs that this run leaves out."""
        schema, catalogue = self.predictor.schema, self.predictor.model.config.catalogue or {}
        attributes = [name for name in schema.names if name != schema.path_name]
        layout = Layout(**catalogue.get("layout", {}))
        if not self.uses_photos:
            layout = replace(layout, image=None)
        return replace(layout, attributes=attributes, path=schema.path_name)

    def predict(
        self, products: Iterable[Mapping[str, Any]], total: int, alternatives: int = ALTERNATIVES
    ) -> Iterator[Prediction]:
        """Predict each product, given its `id`, `text`, `image` and perhaps `known`."""
        downloader, remaining = PhotoDownloader(), iter(products)
        with tqdm(total=total, desc="Predicting", unit=" products") as progress:
            while chunk := list(islice(remaining, CHUNK_ROWS)):
                photos = downloader.fetch_all([self.uses_photos and p["image"] for p in chunk])
                requests = [
                    {
                        "title": product["text"] if self.uses_text else None,
                        "image": photo or None,
                        "known": product.get("known"),
                    }
                    for product, photo in zip(chunk, photos, strict=True)
                ]
                predictions = self.predictor.predict_many(requests, alternatives=alternatives)
                for product, prediction in zip(chunk, predictions, strict=True):
                    if not (self.uses_text and self.uses_photos):  # the user left one out
                        for kind in (NO_TEXT, NO_PHOTO):
                            prediction.problems.pop(kind, None)
                    self.note(product.get("id"), prediction.problems)
                    progress.update()
                    yield prediction

    def note(self, product_id: str | None, problems: Mapping[str, str]) -> None:
        for kind, message in problems.items():
            self.problems.add(kind, f"Product {product_id}: {message}")


def check_precision(precision: float) -> None:
    if not 0 <= precision < 1:
        raise InputError(f"--precision is a fraction below 1, such as 0.95, not {precision}.")
