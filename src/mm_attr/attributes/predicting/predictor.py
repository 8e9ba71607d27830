"""Plain values in, plain values out."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from mm_attr.attributes.decoding import prediction as kinds
from mm_attr.attributes.decoding.marginals import read_beams
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.modeling.base import AttributeModel
from mm_attr.attributes.modeling.heads import load_model
from mm_attr.attributes.predicting.onnx_backend import OnnxBackend, choose_backend, fetch_graphs
from mm_attr.attributes.predicting.workers import run_batches
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.attributes.trust.calibration import Calibration
from mm_attr.catalogue.photos.opening import try_photos
from mm_attr.catalogue.streams import in_chunks
from mm_attr.encoders.extraction import FeatureExtractor
from mm_attr.encoders.pixels import as_photo, run_in_batches, zeros_where_absent
from mm_attr.encoders.weights import weights_digest
from mm_attr.errors import InputError, PhotoError
from mm_attr.hub.publish import publish_folder, write_model_folder
from mm_attr.schema.chain import UNKNOWN, Schema
from mm_attr.schema.problems import UNUSABLE_PHOTO
from mm_attr.schema.product import Photo, Product, only_photo

logger = logging.getLogger(__name__)

BATCH_SIZE = 128
ALTERNATIVES = 3


class AttributePredictor:
    """Predicts a product's attributes from its title, its photo and the values already known."""

    def __init__(self, model: AttributeModel, processor: AttributeProcessor) -> None:
        self.model, self.processor = model.eval(), processor
        self.schema = model.schema
        self.backend = choose_backend(model)
        saved = model.config.calibration
        self.calibration = Calibration.from_dict(saved) if saved else None

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], device: str | None = None, **hub_options: Any
    ) -> "AttributePredictor":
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
        settings = model.config.to_json_string(), beams, self.backend.name, model.device.type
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
        known: Mapping[str, str | None] | None = None,
    ) -> dict[str, str | None]:
        """Return every attribute's value, the known ones as given. Problems are logged."""
        (prediction,) = self.predict_many([{"title": title, "image": image, "known": known}])
        return logged_values(prediction)

    def predict_many(
        self,
        products: Iterable[Product | Mapping[str, Any]],
        batch_size: int = BATCH_SIZE,
        alternatives: int = ALTERNATIVES,
        *,
        cache_photos: bool = False,
    ) -> Iterator[Prediction]:
        """Predict lazily, in order. A product maps any of `title`, `image` and `known`.

        With `cache_photos`, a few-shot model's slow photo encoder goes through the feature cache.
        """
        batches = in_chunks(map(as_product, products), batch_size)
        extractor = self._extractor if cache_photos else None
        predict = partial(self._predict_batch, alternatives=alternatives, extractor=extractor)
        for batch in run_batches(predict, batches):
            yield from batch

    @cached_property
    def _extractor(self) -> FeatureExtractor | None:
        tower = self.model.encoder.matcher and self.model.encoder.matcher.photo
        return tower and FeatureExtractor(tower, self.processor.image_size, self.model.device)

    def encode(
        self, texts: list[str], photos: list[Image.Image | None], found: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Return the back end's inputs, for texts and results of `processor.load_photo`.

        `found` holds the features of the photos that exist, if they are already known.
        """
        inputs = dict(self.processor(text=texts)) if self.model.config.uses_text else {}
        if self.model.config.uses_image:
            encoder = self.model.encoder
            present = torch.tensor([photo is not None for photo in photos])
            if not (usable := list(filter(None, photos))):
                size = (
                    encoder.image.backbone.min_size if encoder.image else encoder.matcher.photo.size
                )
                found = torch.zeros(0, size, dtype=self.model.dtype)
            elif found is None:
                found = run_in_batches(self.backend.photo_features, usable, self.model.device)
            inputs |= {"image_features": zeros_where_absent(found, present), "image_mask": present}
        return inputs

    @torch.inference_mode()
    def _predict_batch(
        self, products: list[Product], alternatives: int, extractor: FeatureExtractor | None
    ) -> list[Prediction]:
        uses_text = self.model.config.uses_text
        texts = [p.text.strip() if uses_text else "" for p in products]
        given = [product.known for product in products]
        known = self.processor.encode_known(given)
        contradicted = self.model.constraints.contradicted(known)
        known = known.masked_fill(contradicted, UNKNOWN)

        photos = [p.photo if self.model.config.uses_image else None for p in products]
        loaded = try_photos(self.processor.load_photo, photos, threads=torch.get_num_threads() > 1)
        usable = [photo if isinstance(photo, Image.Image) else None for photo in loaded]
        sources = [photo for photo, opened in zip(photos, usable, strict=True) if opened]
        found = extractor.features(sources) if extractor and sources else None
        inputs = self.encode(texts, usable, found)
        has_text = inputs["attention_mask"][:, 0].tolist() if uses_text else [False] * len(texts)
        beams = self.backend.search(inputs, known)
        chains, estimates = read_beams(beams, self.schema, known, alternatives)

        predictions = []
        for row, (values, clashes) in enumerate(zip(chains, contradicted.tolist(), strict=True)):
            problems = self._input_problems(has_text[row], loaded[row])
            evidence = "image" if not has_text[row] else "both" if usable[row] else "text"
            prediction = Prediction(values, problems, estimates[row], evidence)
            if beams.is_far is None:
                prediction.novelty = self.processor.tokenizer.novelty(texts[row])
            # No value could agree with given ones that exclude each other.
            flags = zip(self.schema.positions, clashes, strict=True)
            blocked = [position.attribute.name for position, flag in flags if flag]
            for name in [*(values if kinds.NO_INPUT in problems else blocked), *given[row]]:
                values[name] = given[row].get(name)
                prediction.estimates.pop(name, None)
            problems |= given_problems(self.schema, given[row], blocked)
            if beams.is_far is not None:
                _note_far(prediction, compress(self.schema.names, beams.is_far[row].tolist()))
            if self.calibration:
                self.calibration.apply(prediction)
            predictions.append(prediction)
        return predictions

    def _input_problems(self, has_text: bool, photo: Any) -> dict[str, str]:
        config, has_photo = self.model.config, isinstance(photo, Image.Image)
        problems = {UNUSABLE_PHOTO: str(photo)} if isinstance(photo, PhotoError) else {}
        if not has_text and not has_photo:
            problems[kinds.NO_INPUT] = (
                "Nothing that the model reads is usable, so it is left blank."
            )
        elif config.uses_text and not has_text:
            problems[kinds.NO_TEXT] = "It has no text, so it is predicted from its photo."
        elif config.uses_image and photo is None:
            problems[kinds.NO_PHOTO] = "It has no photo, so it is predicted from its text."
        return problems


def _note_far(prediction: Prediction, names: Iterable[str]) -> None:
    prediction.unvouched = [name for name in names if name in prediction.estimates]
    if prediction.unvouched:
        names = ", ".join(prediction.unvouched)
        prediction.problems[kinds.FAR] = f"No product like it has a label for {names}."


def given_problems(
    schema: Schema, given: Mapping[str, str], blocked: Sequence[str] | None = None
) -> dict[str, str]:
    """Describe given values that the model never saw, or that contradict each other.

    `blocked` names the attributes of the hierarchies in conflict, if the caller knows them.
    """
    problems: dict[str, str] = {}
    if not given:
        return problems
    seen = {name: value for name, value in given.items() if schema.knows(name, value)}
    if blocked is None and not schema.is_consistent(seen):
        blocked = [name for nesting in schema.nestings for name in (nesting.parent, nesting.child)]
    if blocked:
        clash = _list_values({name: seen[name] for name in blocked if name in seen})
        problems[kinds.CONTRADICTION] = f"These values do not go together: {clash}."
    if unseen := {name: value for name, value in given.items() if name not in seen}:
        problems[kinds.UNSEEN_VALUE] = f"The model never saw {_list_values(unseen)}."
    return problems


def logged_values(prediction: Prediction) -> dict[str, str | None]:
    """Log the problems that a caller would not know of, and return the values."""
    for kind, message in prediction.problems.items():
        if kind not in (kinds.NO_TEXT, kinds.NO_PHOTO, kinds.FAR):
            logger.warning("%s", message)
    return prediction.values


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out None, and NaN, which is how pandas spells it."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }


def as_product(given: Product | Mapping[str, Any]) -> Product:
    if isinstance(given, Product):
        return given
    given = _present(given)
    if strange := given.keys() - {"title", "image", "known"}:
        raise InputError(f"A product has title, image and known, not {', '.join(sorted(strange))}.")
    if not isinstance(title := given.get("title", ""), str):
        raise InputError(f"A title is a string or None, not {title!r}.")
    labels = {n: [str(value).strip()] for n, value in _present(given.get("known") or {}).items()}
    return Product(text=title, photos=only_photo(as_photo(given.get("image"))), labels=labels)


def _list_values(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {value!r}" for name, value in values.items())
