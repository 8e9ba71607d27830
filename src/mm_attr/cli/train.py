from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mm_attr.cli import options
from mm_attr.data.layout import Layout
from mm_attr.metrics.tables import describe_scores


@options.shared_options(options.TARGETS + options.COLUMNS + options.CORPUS, options.RECIPE)
def train(
    layout: Layout,
    recipe: dict[str, Any],
    catalogue: options.Catalogue,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the model.")],
    inputs: options.Inputs = "both",
) -> None:
    """Learn from a catalogue's labelled cells. Run it again to resume."""
    from mm_attr.jobs.train import train
    from mm_attr.processes import start_processes
    from mm_attr.training.recipe import Recipe

    scores = train(catalogue, out, layout, Recipe(inputs=inputs, **recipe))
    if start_processes().is_main_process:
        print(f"Scores on held-out rows\n\n{describe_scores(scores)}")
