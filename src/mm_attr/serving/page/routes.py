"""The page. Its views are rendered here, so that a product's text is escaped in one place."""

from collections import defaultdict
from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, Response

from mm_attr.attributes.trust.policy import UNLIKE
from mm_attr.search.index.index import SearchIndex
from mm_attr.serving import messages
from mm_attr.serving.page.photos import photo_response
from mm_attr.serving.page.reviewing import review_routes
from mm_attr.serving.service import Service
from mm_attr.workflows.report.cards import Card, render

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

    @router.get("/page/{name}.js")
    def script(name: Literal["page", "requests", "review", "editor"]) -> Response:
        content = (files(__package__) / f"{name}.js").read_bytes()
        return Response(content, media_type="text/javascript")

    @router.get("/docs")
    def docs(request: Request) -> str:
        """FastAPI's own page would load its scripts from another host."""
        return render("serving/page/docs.html", spec=request.app.openapi())

    @router.get("/photo")
    def photo(id: str) -> Response:
        product = service.index.product(id)
        return photo_response(product.photo if product and not product.hides_photo else None)

    @router.post("/page/try")
    async def trial(body: messages.Trial) -> str:
        ((prediction, decision),), predictor = await service.predict([body]), service.predictor
        (photo,), names = await service.open_photos([body.photo]), predictor.schema.names
        name = next((name for name in names if name == body.attribute), names[0])
        card = await service.call(
            lambda: Card.build(predictor, body.title or "", photo, prediction, name)
        )
        return render(
            "serving/page/try.html",
            card=card,
            prediction=prediction,
            decision=decision,
            unlike=[name for name, reason in decision.left.items() if reason == UNLIKE],
        )

    @router.post("/page/search")
    async def search(body: messages.Search) -> str:
        hits = await service.search(body)
        unknown = await service.call(lambda: service.index.model.unknown_words(body.text or ""))
        return render("serving/page/search.html", hits=hits, unknown=unknown)

    router.include_router(review_routes(service))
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
