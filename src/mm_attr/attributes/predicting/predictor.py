"""Plain values in, plain values out."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from mm_attr.attributes.decoding import prediction as kinds
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.modeling.base import AttributeModel
from mm_attr.attributes.modeling.heads import load_model
from mm_attr.attributes.modeling.matcher.member import Match
from mm_attr.attributes.predicting.copying import Copier
from mm_attr.attributes.predicting.given import as_product, given_values
from mm_attr.attributes.predicting.judging import predict_chains
from mm_attr.attributes.predicting.onnx_backend import OnnxBackend, choose_backend, fetch_graphs
from mm_attr.attributes.predicting.reader import Reader
from mm_attr.attributes.predicting.workers import run_batches
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.attributes.trust.applicability import leave_inapplicable
from mm_attr.attributes.trust.calibration import Calibration
from mm_attr.catalogue.photos.opening import try_photos
from mm_attr.catalogue.streams import in_chunks
from mm_attr.encoders.pixels import load_product_photo, run_in_batches, zeros_where_absent
from mm_attr.encoders.sentences import SentenceEncoder
from mm_attr.encoders.weights import weights_digest
from mm_attr.errors import PhotoError
from mm_attr.hub.publish import publish_folder, write_model_folder
from mm_attr.schema.problems import UNUSABLE_PHOTO
from mm_attr.schema.product import Photo, Product
from mm_attr.schema.values import Value, Values

logger = logging.getLogger(__name__)

BATCH_SIZE = 128
ALTERNATIVES = 3
MIN_DOUBTING_LABELS = 30


class AttributePredictor:
    """Predicts a product's attributes from its title, its photo and the values already known."""

    def __init__(self, model: AttributeModel, processor: AttributeProcessor) -> None:
        self.model, self.processor = model.eval(), processor
        self.copier = Copier(model.extractor) if model.extractor else None
        self.schema = model.whole_schema
        self.backend = choose_backend(model)
        saved = model.config.calibration
        self.calibration = Calibration.from_dict(saved) if saved else None

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], device: str | None = None, **hub_options: Any
    ) -> AttributePredictor:
        """Load a model of any head from a folder or the Hub, onto a GPU if there is one."""
        model, processor = load_model(name, **hub_options)
        if not Path(name).exists():
            model.name_or_path = fetch_graphs(os.fspath(name), hub_options)
        return cls(model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")), processor)

    def digest(self) -> str:
        """Return a digest that changes with anything here that a prediction depends on."""
        model, tokenizer = self.model, self.processor.tokenizer
        vocabularies = tokenizer.sp_model.serialized_model_proto(), tokenizer.ngrams.weights
        beams = model.generation_config.num_beams
        settings = (
            model.config.to_json_string(),
            self.copier and self.copier.columns,
            beams,
            self.backend.name,
            model.device.type,
        )
        return weights_digest(model, *settings, *vocabularies, self.processor.image_size)

    def save_pretrained(self, folder: str | os.PathLike[str], name: str = "my-model") -> None:
        """Write the model, its processor, a card that calls it `name`, and any ONNX graphs."""
        write_model_folder(self.model, self.processor, Path(folder), name)
        if isinstance(self.backend, OnnxBackend):
            self.backend.copy_to(Path(folder))

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        return publish_folder(self.save_pretrained, repo_id, **options)

    def predict(
        self,
        title: str | None = None,
        image: Photo | None = None,
        known: Values | None = None,
    ) -> dict[str, Value]:
        """Return every attribute's value, the known ones as given. Problems are logged."""
        (prediction,) = self.predict_many([{"title": title, "image": image, "known": known}])
        return logged_values(prediction)

    def predict_many(
        self,
        products: Iterable[Product | Mapping[str, Any]],
        batch_size: int = BATCH_SIZE,
        alternatives: int = ALTERNATIVES,
        *,
        cached: bool = False,
    ) -> Iterator[Prediction]:
        """Predict lazily, in order. A product maps any of `title`, `image` and `known`.

        With `cached`, the matcher's pretrained encoders go through the feature cache.
        """
        batches = in_chunks(map(as_product, products), batch_size)
        predict = partial(
            self._predict_batch, alternatives=alternatives, reader=self._reader(cached)
        )
        for batch in run_batches(predict, batches):
            yield from batch

    def _reader(self, cached: bool) -> Reader | None:
        if not self.model.encoder.matcher:
            return None
        backend, processor = self.backend, self.processor
        text = (
            SentenceEncoder(backend.sentences, processor.tokenizer.sentences)
            if backend.sentences
            else None
        )
        return Reader(text, backend.tower, processor.tower_size or (), self.model.device, cached)

    def load_photos(self, products: Sequence[Product]) -> list[Any]:
        """Return each main photo at the network's size, or its error, or None."""
        photos = [product.photo if self.model.encoder.image else None for product in products]
        load = partial(load_product_photo, size=self.processor.image_size)
        return try_photos(load, photos, threads=torch.get_num_threads() > 1)

    def encode(self, texts: list[str], photos: Sequence[Any]) -> dict[str, Tensor]:
        """Return the network's inputs, for texts and the result of `load_photos`."""
        inputs, processor = dict[str, Tensor](), self.processor
        if self.model.encoder.text:
            inputs |= processor.encode_texts(texts, 1, processor.tokenizer.model_max_length)
        if tower := self.model.encoder.image:
            present = torch.tensor([isinstance(photo, Image.Image) for photo in photos])
            found = torch.zeros(0, tower.backbone.min_size, dtype=self.model.dtype)
            if usable := list(compress(photos, present.tolist())):
                found = run_in_batches(self.backend.photo_features, usable, self.model.device)
            inputs |= {"image_features": zeros_where_absent(found, present), "image_mask": present}
        return inputs

    @torch.inference_mode()
    def _predict_batch(
        self, products: list[Product], alternatives: int, reader: Reader | None
    ) -> list[Prediction]:
        config, nobody = self.model.config, torch.zeros(len(products), dtype=torch.bool)
        texts = [p.text.strip() if config.uses_text else "" for p in products]
        photos, match = self.load_photos(products), None
        inputs = self.encode(texts, photos)
        has_text = inputs.get("attention_mask", nobody[:, None])[:, 0].bool()
        has_photo = inputs.get("image_mask", nobody)
        if reader:
            reading, failures = reader.read(products)
            match = self.model.encoder.matcher(reading.to(self.model.device))
            has_text, has_photo = has_text | reading.has_text, has_photo | reading.has_photo
            photos = [failure or photo for failure, photo in zip(failures, photos, strict=True)]
        given = [given_values(self.schema, product) for product in products]
        predictions = self._chains(inputs, match, given, alternatives)
        if self.copier:
            has_text = has_text | torch.tensor(list(map(bool, texts)))
            copies = self.copier.copy(texts, alternatives)
            for prediction, values, copied in zip(predictions, given, copies, strict=True):
                prediction.values |= values
                self.copier.join(prediction, copied, self.schema)
                prediction.values = {n: prediction.values.get(n) for n in self.schema.names}

        each = zip(predictions, has_text.tolist(), has_photo.tolist(), strict=True)
        for row, (prediction, text, photo) in enumerate(each):
            prediction.problems = (
                self._input_problems(text, photo, photos[row]) | prediction.problems
            )
            prediction.evidence = "image" if not text else "both" if photo else "text"
            if config.network:
                prediction.novelty = self.processor.tokenizer.novelty(texts[row])
            if not (text or photo):
                prediction.values |= dict.fromkeys(prediction.estimates)
                prediction.estimates.clear()
                prediction.problems.pop(kinds.UNLIKELY_VALUE, None)
            leave_inapplicable(prediction, self.schema)
            if self.calibration:
                self.calibration.apply(prediction)
        return predictions

    def _chains(
        self,
        inputs: dict[str, Tensor],
        match: Match | None,
        given: Sequence[Values],
        alternatives: int,
    ) -> list[Prediction]:
        for values in given:
            self.schema.check_names(values)
        if not (listed := self.model.schema.names):
            return [Prediction({}) for _ in given]
        given = [{name: value for name, value in each.items() if name in listed} for each in given]
        return predict_chains(self.backend, inputs, match, given, alternatives, self._checked)

    @property
    def _checked(self) -> list[str]:
        """The attributes that it knows well enough to doubt a given value."""
        calibration, inputs = self.calibration, self.model.config.inputs
        return [
            n
            for n in self.schema.names
            if calibration and calibration.curve(inputs, n).cells >= MIN_DOUBTING_LABELS
        ]

    def _input_problems(self, has_text: bool, has_photo: bool, photo: Any) -> dict[str, str]:
        config = self.model.config
        problems = {UNUSABLE_PHOTO: str(photo)} if isinstance(photo, PhotoError) else {}
        if not has_text and not has_photo:
            problems[kinds.NO_INPUT] = (
                "Nothing that the model reads is usable, so it is left blank."
            )
        elif config.uses_text and not has_text:
            problems[kinds.NO_TEXT] = "It has no text, so it is predicted from its photo."
        elif config.uses_image and not (has_photo or problems):
            problems[kinds.NO_PHOTO] = "It has no photo, so it is predicted from its text."
        return problems


def logged_values(prediction: Prediction) -> dict[str, Value]:
    """Log the problems that a caller would not know of, and return the values."""
    for kind, message in prediction.problems.items():
        if kind not in (kinds.NO_TEXT, kinds.NO_PHOTO):
            logger.warning("%s", message)
    return prediction.values
