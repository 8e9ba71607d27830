from pathlib import Path
from typing import Annotated

from typer import Option

from mm_attr.cli import options


def demo(
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write.")] = Path("mm-attr-demo"),
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a small synthetic shop with a few labels, and fill it."""
    from mm_attr.workflows.demo.run import demo

    print(demo(out, overwrite))
