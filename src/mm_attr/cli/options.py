"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mm_attr.data.layout import Layout

Catalogue = Annotated[
    str, Argument(metavar="CATALOGUE", help="A CSV file, or with --corpus the corpus's files.")
]
Model = Annotated[str, Option(metavar="FOLDER", help="A model's folder or Hub repository.")]
Corpus = Annotated[str | None, Option(metavar="kaggle|amazon|rakuten", help="A paper's corpus.")]
AmazonCategory = Annotated[
    str, Option(metavar="NAME", help="The top category to keep of Amazon; '' keeps all.")
]
Inputs = Annotated[str, Option(metavar="both|text|image", help="What to predict from.")]


def names(lists: list[str] | None) -> list[str]:
    """Join the comma-separated lists of an option that may be repeated."""
    return [name.strip() for text in lists or [] for name in text.split(",") if name.strip()]


def _layout(
    id_: Annotated[str | None, Option("--id", metavar="COLUMN", help="The products' ids.")] = None,
    title: Annotated[str | None, Option(metavar="COLUMN", help="The titles.")] = None,
    description: Annotated[str | None, Option(metavar="COLUMN", help="The descriptions.")] = None,
    text: Annotated[list[str] | None, Option(metavar="A,B", help="Further input columns.")] = None,
    image: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Photo paths or URLs, or a pattern such as images/{id}.jpg."),
    ] = None,
    image_root: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where photo paths start, if not at the catalogue's folder."),
    ] = None,
    blank: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A further spelling of blank. Repeatable.")
    ] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="The file's text encoding.")] = "utf-8",
) -> Layout:
    return Layout(
        id=id_,
        title=title,
        description=description,
        text=names(text),
        image=image,
        image_root=image_root,
        blanks=blank or (),
        encoding=encoding,
    )


def with_layout(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `layout` argument by the column options that build it."""
    shared = signature(_layout).parameters
    own = [p for p in signature(command).parameters.values() if p.name != "layout"]

    @wraps(command)
    def run(**values: Any) -> None:
        command(layout=_layout(**{name: values.pop(name) for name in shared}), **values)

    run.__signature__ = Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run
