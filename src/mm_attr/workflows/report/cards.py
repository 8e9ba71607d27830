"""What the report and the served page share: the templates, and a product as they show it."""

import base64
import io
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader
from PIL import Image

from mm_attr.attributes.decoding.marginals import Scored
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.attention import attention_for
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.catalogue.photos.downloads import PhotoDownloader
from mm_attr.catalogue.photos.opening import open_photo, try_photos
from mm_attr.catalogue.shops.metafields import short_name
from mm_attr.schema.product import Photo

SHOWN_SIDE = 320


@cache
def _templates() -> Environment:
    environment = Environment(loader=PackageLoader("mm_attr", "."), autoescape=True)
    environment.filters["percent"] = lambda x: "n/a" if x is None else f"{100 * x:.1f}%"
    environment.filters["thousands"] = "{:,}".format
    environment.filters["short"] = short_name
    return environment


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


@dataclass
class Card:
    """One cell of one product. `photo` is a data URL, and `options` start with the best."""

    text: str
    attribute: str
    options: Scored
    quote: str
    problems: list[str]
    photo: str | None
    attention: Scored

    @classmethod
    def build(
        cls,
        predictor: AttributePredictor,
        text: str,
        photo: Image.Image | None,
        prediction: Prediction,
        attribute: str,
    ) -> Card:
        return cls(
            text,
            attribute,
            prediction.options(attribute),
            prediction.quotes.get(attribute, ""),
            list(prediction.problems.values()),
            _data_url(photo) if photo else None,
            attention_for(predictor, text, photo, prediction.values, attribute),
        )


def shown_photo(location: Photo | None) -> Image.Image | None:
    """Open a catalogue's photo for display, or return None if it is unusable."""
    fetched = PhotoDownloader().fetch_all([location])
    (photo,) = try_photos(lambda each: open_photo(each, SHOWN_SIDE), fetched)
    return photo if isinstance(photo, Image.Image) else None


def jpeg(photo: Image.Image) -> bytes:
    file, small = io.BytesIO(), photo.copy()
    small.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
    small.save(file, "JPEG", quality=80)
    return file.getvalue()


def _data_url(photo: Image.Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(photo)).decode()
