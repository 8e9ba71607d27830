from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mm_attr.cli import options
from mm_attr.data.layout import Layout


def fill(
    catalogue: Annotated[Path, Argument(metavar="CATALOGUE", help="A CSV file.")],
    model: options.Model,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the filled catalogue.")],
    inputs: options.Inputs = "both",
    id_: options.Id = None,
    title: options.Title = None,
    description: options.Description = None,
    text: options.Text = None,
    image: options.Image = None,
    image_root: options.ImageRoot = None,
    blank: options.Blank = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Write a copy of a catalogue with its blank attribute cells filled."""
    from mm_attr.jobs.fill import fill

    layout = Layout(
        id=id_,
        title=title,
        description=description,
        text=options.names(text),
        image=image,
        image_root=image_root,
        blanks=blank or (),
        encoding=encoding,
    )
    print(fill(catalogue, model, out, layout, inputs=inputs))
