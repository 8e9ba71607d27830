"""The JSON endpoints."""

from fastapi import APIRouter

from mm_attr.serving import messages
from mm_attr.serving.service import Service


def api_routes(service: Service) -> APIRouter:
    router = APIRouter(
        responses={status: {"model": messages.Refusal} for status in (413, 422, 503)}
    )

    @router.post("/predict")
    async def predict(
        body: messages.Products | messages.Product,
    ) -> list[messages.Predicted] | messages.Predicted:
        """Predict the attributes of one product, or of several."""
        products = body.products if isinstance(body, messages.Products) else [body]
        answers, as_values = [], service.predictor.schema.as_values
        for prediction, (sure, _) in await service.predict(products):
            answers.append(
                messages.Predicted(
                    values=prediction.values,
                    confidences=prediction.confidences,
                    alternatives=prediction.alternatives,
                    sure=as_values({name: value for name, (value, _) in sure.items()}),
                    quotes=prediction.quotes,
                    problems=prediction.problems,
                )
            )
        return answers if isinstance(body, messages.Products) else answers[0]

    @router.post("/search")
    async def search(body: messages.Search) -> list[messages.Found]:
        """Find the products that best match words, a photo, or both."""
        hits = await service.search(body)
        return [messages.Found(id=hit.id, score=hit.score, text=hit.text) for hit in hits]

    @router.post("/describe")
    async def describe(body: messages.Describe) -> list[messages.Term]:
        """List the terms that best describe a photo."""
        (photo,) = await service.open_photos([body.photo])
        (terms,) = await service.describe([photo or b""])
        return [messages.Term(term=term, score=score) for term, score in terms[: body.top]]

    @router.get("/health")
    def health() -> messages.Health:
        """Say what the server has loaded."""
        return messages.Health(
            attributes=service.predictor.schema.names if service.parts["model"] else None,
            products=None if service.parts["index"] is None else len(service.index),
        )

    return router
