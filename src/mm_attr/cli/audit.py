from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mm_attr.catalogue.layout import Layout
from mm_attr.cli import options


@options.shared_options(options.TARGETS + options.COLUMNS + options.CORPUS, options.RECIPE)
def audit(
    layout: Layout,
    recipe: dict[str, Any],
    catalogue: options.Catalogue,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the ranking, as CSV.")],
    inputs: options.Inputs = "both",
    overwrite: options.Overwrite = False,
) -> None:
    """Rank a catalogue's existing labels by how likely they are to be wrong."""
    from mm_attr.attributes.training.recipe import Recipe
    from mm_attr.workflows.audit import audit

    suspects = audit(catalogue, out, layout, Recipe(inputs=inputs, **recipe), overwrite=overwrite)
    print(f"{len(suspects):,} labels differ from the prediction. {out} lists the worst first.")
