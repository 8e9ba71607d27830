"""The `product-attributes` task of `transformers.pipeline`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from transformers import AutoModel, Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.predictor import BATCH_SIZE, AttributePredictor, logged_values
from mm_attr.schema.values import Value

TASK = "product-attributes"


class AttributePipeline(Pipeline):
    """Takes a title, a mapping with any of `title`, `image` and `known`, or a list of either."""

    _load_processor = True
    _load_tokenizer = _load_image_processor = _load_feature_extractor = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"batch_size": BATCH_SIZE} | kwargs)
        self.predictor = AttributePredictor(self.model, self.processor)

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        return [] if isinstance(inputs, list) and not inputs else super().__call__(inputs, **kwargs)

    def _sanitize_parameters(self, **_: Any) -> tuple[dict[str, Any], ...]:
        return {}, {}, {}

    def preprocess(self, product: str | Mapping[str, Any]) -> Mapping[str, Any]:
        return {"title": product} if isinstance(product, str) else product

    def _forward(self, product: Mapping[str, Any]) -> Prediction:
        return next(self.predictor.predict_many([product]))

    def postprocess(self, prediction: Prediction) -> dict[str, Value]:
        return logged_values(prediction)

    def get_iterator(
        self, inputs: Iterable[Any], num_workers: int, batch_size: int, *_: Any
    ) -> Iterator[dict[str, Value]]:
        """Leave batching to the predictor: the inherited collation cannot pad absent photos."""
        products = map(self.preprocess, inputs)
        return map(self.postprocess, self.predictor.predict_many(products, batch_size))


PIPELINE_REGISTRY.register_pipeline(
    TASK, pipeline_class=AttributePipeline, pt_model=AutoModel, type="multimodal"
)
