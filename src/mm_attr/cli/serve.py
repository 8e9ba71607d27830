import gc
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from mm_attr.catalogue.layout import Layout
from mm_attr.cli import options
from mm_attr.errors import import_extra

REVIEW_HELP = "A review file that fill wrote, beside its filled catalogue."
TOKEN_HELP = "What callers must send. Needed on any address but loopback."


@options.shared_options(options.COLUMNS + options.HISTORY)
def serve(
    layout: Layout,
    model: Annotated[str | None, Option(metavar="FOLDER", help=options.MODEL_HELP)] = None,
    index: Annotated[Path | None, Option(metavar="FOLDER", help="A search index.")] = None,
    review: Annotated[Path | None, Option(metavar="FILE", help=REVIEW_HELP)] = None,
    inputs: options.Inputs = "both",
    host: Annotated[str, Option(metavar="ADDRESS")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    token: Annotated[str | None, Option(envvar="MM_ATTR_TOKEN", help=TOKEN_HELP)] = None,
) -> None:
    """Serve a JSON API, and a page for trying, searching and reviewing."""
    server = import_extra("mm_attr.serving.app", "serve")
    server.check_access(host, token)
    app = server.create_app(model, index, review, layout, inputs=inputs, token=token)
    # While a review learns, a request waits this long for the interpreter after each system call.
    sys.setswitchinterval(0.0002)
    gc.freeze()  # and no collection walks the models and the catalogue again
    server.run(app, host, port)
