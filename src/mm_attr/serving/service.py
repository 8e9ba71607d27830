"""What the server was given, behind one worker thread."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image
from starlette.exceptions import HTTPException

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.trust.calibration import DEFAULT_PRECISION
from mm_attr.attributes.trust.policy import Decision, Policy
from mm_attr.catalogue.photos.opening import open_photo
from mm_attr.encoders.pixels import fit_photo
from mm_attr.review.workbench import Workbench
from mm_attr.search.index.index import Hit, Query, SearchIndex
from mm_attr.serving.batching import Batcher
from mm_attr.serving.messages import MAX_TOP, Product, Search

MAX_PHOTO_PIXELS, MAX_REQUEST_PIXELS = 50_000_000, 1_000_000_000
KEPT_SIDE = 448  # twice the usual largest input, so that shrinking twice costs no detail


class Service:
    def __init__(
        self,
        predictor: AttributePredictor | None,
        index: SearchIndex | None,
        review: Workbench | None,
    ) -> None:
        self.parts = {"model": predictor, "index": index, "review": review}
        self._worker = ThreadPoolExecutor(1)
        self._decoders = ThreadPoolExecutor(4)
        self._predict = Batcher(lambda p: list(self.predictor.predict_many(p)), self._worker)
        self.describe = Batcher(lambda p: self.index.describe_many(p, MAX_TOP), self._worker)
        self._query = Batcher(lambda queries: self.index.query_many(queries), self._worker)

    def _part(self, option: str) -> Any:
        if self.parts[option] is None:
            raise HTTPException(404, f"This server was started without --{option}.")
        return self.parts[option]

    @property
    def predictor(self) -> AttributePredictor:
        return self._part("model")

    @property
    def index(self) -> SearchIndex:
        return self._part("index")

    @property
    def review(self) -> Workbench:
        return self._part("review")

    async def call[Result](self, work: Callable[[], Result]) -> Result:
        """Run something that uses a model, in turn with the batches."""
        return await asyncio.wrap_future(self._worker.submit(work))

    async def open_photos(
        self, uploads: Sequence[bytes | None], size: Sequence[int] | None = None
    ) -> list[Image.Image | None]:
        """Decode before queueing, so that a bad photo fails only its own request.

        With `size`, a photo is fitted to it just as the predictor would fit its file.
        """
        limit = min(MAX_PHOTO_PIXELS, MAX_REQUEST_PIXELS // max(1, sum(map(bool, uploads))))

        def opened(number: int, upload: bytes) -> Image.Image:
            photo = open_photo(upload, max(size or [KEPT_SIDE // 2]), f"number {number}", limit)
            if size:
                return fit_photo(photo, size)
            photo.thumbnail((KEPT_SIDE, KEPT_SIDE))
            return photo

        def open_all() -> list[Image.Image | None]:
            return [opened(n, upload) if upload else None for n, upload in enumerate(uploads, 1)]

        if not any(uploads):
            return open_all()
        return await asyncio.wrap_future(self._decoders.submit(open_all))

    async def predict(self, products: Sequence[Product]) -> list[tuple[Prediction, Decision]]:
        """Return each prediction, with what fill would write of it."""
        for product in products:
            self.predictor.schema.check_names(product.known)
        processor = self.predictor.processor
        has_one_size = processor.tower_size in (None, processor.image_size)
        photos = await self.open_photos(
            [product.photo for product in products], processor.image_size if has_one_size else None
        )
        requests = [
            {"title": product.title, "image": photo, "known": product.known}
            for product, photo in zip(products, photos, strict=True)
        ]
        policy = Policy(self.predictor.calibration, DEFAULT_PRECISION)
        return [(each, policy.decide(each)) for each in await self._predict(requests)]

    async def search(self, request: Search) -> list[Hit]:
        (photo,) = await self.open_photos([request.photo])
        return (await self._query([Query(request.text, photo, request.where, request.top)]))[0]
