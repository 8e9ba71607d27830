"""Building the server and running it."""

import logging
import os
import re
import socket

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.responses import Response

from mm_attr import __version__
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.catalogue.layout import Layout
from mm_attr.errors import InputError
from mm_attr.review.session import ReviewSession
from mm_attr.review.workbench import Workbench
from mm_attr.search.index.index import SearchIndex
from mm_attr.serving.api import api_routes
from mm_attr.serving.batching import Overloaded
from mm_attr.serving.guard import BUSY, Guard, is_loopback, refusal
from mm_attr.serving.page.routes import page_routes
from mm_attr.serving.service import Service

logger = logging.getLogger(__name__)

Location = str | os.PathLike[str] | None


def create_app(
    model: Location = None,
    index: Location = None,
    review: Location = None,
    layout: Layout | None = None,
    *,
    inputs: str = "both",
    token: str | None = None,
) -> FastAPI:
    """Return the ASGI application. `layout` and `inputs` apply to the catalogue under review."""
    if not (model or index or review):
        raise InputError("Give at least one of --model, --index and --review.")
    predictor = AttributePredictor.from_pretrained(model) if model else None
    bench = Workbench(ReviewSession(review, predictor, layout, inputs)) if review else None
    predictor = bench.session.run.predictor if bench else predictor
    service = Service(predictor, SearchIndex(index) if index else None, bench)

    app = FastAPI(title="mm_attr", version=__version__, docs_url=None, redoc_url=None)
    app.include_router(api_routes(service))
    app.include_router(page_routes(service))
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(InputError, lambda _, error: refusal(422, str(error)))
    app.add_exception_handler(Overloaded, lambda *_: refusal(503, BUSY))
    app.exception_handler(RequestValidationError)(_invalid)
    return app


def _invalid(_: Request, error: RequestValidationError) -> Response:
    """Name the faults in one line. FastAPI's own answer repeats the body, photo and all."""
    faults = (f"{'.'.join(map(str, e['loc'][1:]))}: {e['msg']}" for e in error.errors()[:5])
    return refusal(422, "; ".join(faults).encode(errors="replace").decode()[:1000])


def check_access(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise InputError(f"Serving on {host} needs a token. Set MM_ATTR_TOKEN, or pass --token.")
    if token is not None and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
        raise InputError("A token is 16 or more letters, digits, dots, hyphens or underscores.")


def run(app: FastAPI, host: str, port: int) -> None:
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {name}:{port}: {error.strerror}. Try another --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    logger.info("Serving on http://%s:%d", name, listener.getsockname()[1])
    # The access log would record the token of a page's address.
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
