"""The page. Its views are rendered here, so that a product's text is escaped in one place."""

from collections import defaultdict
from collections.abc import Callable
from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse, Response

from mm_attr.search.index.index import SearchIndex
from mm_attr.serving import messages
from mm_attr.serving.service import Service
from mm_attr.workflows.report.cards import Card, jpeg, render, shown_photo

FILTER_SAMPLE, MAX_FILTER_VALUES, MAX_FILTERS = 5000, 200, 12


def page_routes(service: Service) -> APIRouter:
    router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

    @router.get("/")
    def page() -> str:
        given = {name for name, part in service.parts.items() if part is not None}
        return render(
            "serving/page/index.html",
            given=given,
            attributes=service.predictor.schema.attributes if "model" in given else [],
            filters=_filters(service.index) if "index" in given else {},
        )

    @router.get("/page.js")
    def script() -> Response:
        content = (files(__package__) / "page.js").read_bytes()
        return Response(content, media_type="text/javascript")

    @router.get("/docs")
    def docs(request: Request) -> str:
        """FastAPI's own page would load its scripts from another host."""
        return render("serving/page/docs.html", spec=request.app.openapi())

    @router.get("/photo")
    def photo(id: str) -> Response:
        product = service.index.product(id)
        if not product or product.hides_photo or not (found := shown_photo(product.photo)):
            raise HTTPException(404, "The index has no photo for that id.")
        return Response(
            jpeg(found), headers={"Cache-Control": "private, max-age=60"}, media_type="image/jpeg"
        )

    @router.post("/page/try")
    async def trial(body: messages.Trial) -> str:
        (photo,) = await service.open_photos([body.photo])
        request = {"title": body.title, "image": photo, "known": body.known}
        (prediction,), predictor = await service.predict([request]), service.predictor
        names = predictor.schema.names
        name = body.attribute if body.attribute in names else names[0]
        card = await service.call(
            lambda: Card.build(predictor, body.title or "", photo, prediction, name)
        )
        return render("serving/page/try.html", card=card, prediction=prediction)

    @router.post("/page/search")
    async def search(body: messages.Search) -> str:
        hits = await service.search(body)
        unknown = await service.call(lambda: service.index.model.unknown_words(body.text or ""))
        return render("serving/page/search.html", hits=hits, unknown=unknown)

    def review_view(message: str = "") -> str:
        review, card = service.review, None
        if cell := review.next_cell():
            text, photo = cell.product.text, shown_photo(cell.photo)
            card = Card.build(service.predictor, text, photo, cell.prediction, cell.attribute)
        return render(
            "serving/page/review.html", cell=cell, card=card, message=message, **review.counts()
        )

    async def after(action: Callable[[], str | None]) -> str:
        return await service.call(lambda: review_view(action() or ""))

    def merge() -> str:
        out, count = service.review.merge()
        return f"Wrote {out.name} with {count:,} decided cells."

    @router.post("/page/review/decide")
    async def decide(body: messages.Decision) -> str:
        return await after(lambda: service.review.decide(body.key, body.attribute, body.value))

    @router.post("/page/review/{action}")
    async def act(action: Literal["show", "undo", "reopen", "merge"]) -> str:
        review = service.review
        actions = {"undo": review.undo, "reopen": review.reopen_skipped, "merge": merge}
        return await after(actions.get(action, lambda: None))

    return router


def _filters(index: SearchIndex) -> dict[str, list[str]]:
    """The columns whose values are few and often repeated, as attributes' are."""
    products, values = index.sample(FILTER_SAMPLE), defaultdict(set)
    for product in products:
        for column, value in product.cells.items():
            if value.strip():
                values[column].add(value.strip())
    limit = min(MAX_FILTER_VALUES, len(products) // 4)
    usable = [(c, sorted(found)) for c, found in values.items() if 1 < len(found) <= limit]
    # Years aside, a column of numbers holds codes or prices.
    worded = [
        (c, found)
        for c, found in usable
        if "year" in c.lower() or any(map(str.isalpha, "".join(found)))
    ]
    return dict(worded[:MAX_FILTERS])
