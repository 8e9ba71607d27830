from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mm_attr.catalogue.layout import Layout
from mm_attr.cli import options


@options.shared_options(options.TARGETS + options.COLUMNS, options.RECIPE)
def fill(
    layout: Layout,
    recipe: dict[str, Any],
    catalogue: options.Catalogue,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the filled catalogue.")],
    model: Annotated[str | None, Option(metavar="FOLDER", help=options.MODEL_HELP)] = None,
    precision: options.Precision = 0.95,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page.")] = None,
    inputs: options.Inputs = "both",
    changes: options.Changes = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fill the blank cells that are sure enough, and list the others for review.

    Without --model, it first learns from the catalogue's own labelled cells.
    """
    from mm_attr.workflows.fill.run import fill

    settings: dict[str, Any] = {"inputs": inputs, "precision": precision, "report": report}
    if recipe:
        from mm_attr.attributes.training.recipe import Recipe

        settings["recipe"] = Recipe(**recipe)
    print(fill(catalogue, model, out, layout, changes=changes, overwrite=overwrite, **settings))
