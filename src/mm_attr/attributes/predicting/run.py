"""Running a predictor over a stream of products."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import tee

from datasets import Dataset
from tqdm.auto import tqdm

from mm_attr.attributes.configuration import INPUTS
from mm_attr.attributes.decoding.prediction import NO_PHOTO, NO_TEXT, Prediction
from mm_attr.attributes.predicting.predictor import ALTERNATIVES, BATCH_SIZE, AttributePredictor
from mm_attr.catalogue.dataset import products_in
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.supply import with_downloads
from mm_attr.errors import InputError, check_choice
from mm_attr.schema.problems import Problems
from mm_attr.schema.product import MAX_PHOTOS, Product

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
    ) -> PredictionRun:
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
        self, products: Iterable[Product], total: int, alternatives: int = ALTERNATIVES
    ) -> Iterator[Prediction]:
        """Predict each product's attributes, given its labels."""
        products, ahead = tee(products)
        predictions = self.predictor.predict_many(
            self.requests(ahead), alternatives=alternatives, cached=True
        )
        progress = tqdm(total=total, desc="Predicting", unit=" products")
        with progress:
            for product, prediction in zip(products, predictions, strict=True):
                self.drop_expected_problems(prediction)
                self.problems.add_all(product.id, prediction.problems)
                progress.update()
                yield prediction

    def drop_expected_problems(self, prediction: Prediction) -> None:
        if not (self.uses_text and self.uses_photos):  # the user left one out
            for kind in (NO_TEXT, NO_PHOTO):
                prediction.problems.pop(kind, None)

    def predict_hidden(
        self, rows: Dataset, alternatives: int = ALTERNATIVES
    ) -> Iterator[Prediction]:
        """Predict a dataset's products as if none had a label."""
        return self.predict(products_in(rows.remove_columns("labels")), len(rows), alternatives)

    def requests(self, products: Iterable[Product]) -> Iterator[Product]:
        """Keep the inputs that this run uses, and download the photos."""
        most = MAX_PHOTOS if self.predictor.processor.tower_size else 1
        kept = (
            Product(p.id, p.text if self.uses_text else "", p.photos, p.labels) for p in products
        )
        return with_downloads(kept, most if self.uses_photos else 0)


def check_precision(precision: float) -> None:
    if not 0 <= precision < 1:
        raise InputError(f"--precision is a fraction below 1, such as 0.95, not {precision}.")
