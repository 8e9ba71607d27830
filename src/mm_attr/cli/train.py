from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mm_attr.catalogue.layout import Layout
from mm_attr.cli import options
from mm_attr.metrics.tables import describe_scores


@options.shared_options(options.TARGETS + options.COLUMNS + options.CORPUS, options.RECIPE)
def train(
    layout: Layout,
    recipe: dict[str, Any],
    catalogue: options.Catalogue,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the model.")],
    inputs: options.Inputs = "both",
    overwrite: options.Overwrite = False,
) -> None:
    """Learn from a catalogue's labelled cells. Run it again to resume."""
    from mm_attr.attributes.training.recipe import Recipe
    from mm_attr.workflows.train import train

    scores = train(catalogue, out, layout, Recipe(inputs=inputs, **recipe), overwrite=overwrite)
    if scores:
        print(f"Scores on held-out rows\n\n{describe_scores(scores)}")
    else:
        print("With no labelled product to hold out, the model has no scores.")
