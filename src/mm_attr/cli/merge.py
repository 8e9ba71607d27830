from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mm_attr.catalogue.layout import Layout
from mm_attr.cli import options


@options.shared_options(options.COLUMNS + options.HISTORY)
def merge(
    layout: Layout,
    review: Annotated[Path, Argument(metavar="REVIEW", help="The review file that fill wrote.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default, NAME.reviewed.csv.")
    ] = None,
    model: Annotated[str | None, Option(metavar="FOLDER", help=options.MODEL_HELP)] = None,
    changes: options.Changes = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the filled catalogue with the decisions of the page and the review file in it."""
    from mm_attr.review.session import ReviewSession

    written, count = ReviewSession(review, model, layout).merge(out, changes, overwrite)
    print(f"Wrote {written} with {count:,} decided cells.")
    if changes:
        print(f"{changes} has the products that were filled or decided, for importing.")
