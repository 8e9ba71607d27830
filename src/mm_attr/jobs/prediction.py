"""What the jobs share: running a predictor over a stream of products."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

from tqdm.auto import tqdm

from mm_attr.data.downloads import PhotoDownloader
from mm_attr.data.layout import Layout
from mm_attr.errors import InputError, check_choice
from mm_attr.inference.prediction import NO_PHOTO, NO_TEXT, Prediction
from mm_attr.inference.predictor import ALTERNATIVES, BATCH_SIZE, AttributePredictor
from mm_attr.models.configuration import INPUTS
from mm_attr.problems import Problems
from mm_attr.streams import in_chunks, rare_full_collections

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
        cls,
        model: ModelSource,
        inputs: str,
        problems: Problems | None = None,
        device: str | None = None,
    ) -> "PredictionRun":
        check_choice("inputs", inputs, INPUTS)
        if not isinstance(model, AttributePredictor):
            model = AttributePredictor.from_pretrained(model, device)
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
        products, ahead = tee(products)
        predictions = self.predictor.predict_many(self.requests(ahead), alternatives=alternatives)
        progress = tqdm(total=total, desc="Predicting", unit=" products")
        with progress, rare_full_collections():
            for product, prediction in zip(products, predictions, strict=True):
                if not (self.uses_text and self.uses_photos):  # the user left one out
                    for kind in (NO_TEXT, NO_PHOTO):
                        prediction.problems.pop(kind, None)
                self.problems.add_all(product.get("id"), prediction.problems)
                progress.update()
                yield prediction

    def requests(self, products: Iterable[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
        """Turn products into what the predictor takes, downloading their photos."""
        downloader = PhotoDownloader()
        for chunk in in_chunks(products, CHUNK_ROWS):
            photos = downloader.fetch_all([self.uses_photos and p["image"] for p in chunk])
            for product, photo in zip(chunk, photos, strict=True):
                title = product["text"] if self.uses_text else None
                yield {"title": title, "image": photo or None, "known": product.get("known")}


def check_precision(precision: float) -> None:
    if not 0 <= precision < 1:
        raise InputError(f"--precision is a fraction below 1, such as 0.95, not {precision}.")
