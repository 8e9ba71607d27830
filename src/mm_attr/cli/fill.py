from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mm_attr.cli import options
from mm_attr.data.layout import Layout


@options.with_layout
def fill(
    layout: Layout,
    catalogue: Annotated[Path, Argument(metavar="CATALOGUE", help="A CSV file.")],
    model: options.Model,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the filled catalogue.")],
    inputs: options.Inputs = "both",
) -> None:
    """Write a copy of a catalogue with its blank attribute cells filled."""
    from mm_attr.jobs.fill import fill

    print(fill(catalogue, model, out, layout, inputs=inputs))
