"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mm_attr.data.layout import AMAZON_CLOTHING

Catalogue = Annotated[
    str, Argument(metavar="CATALOGUE", help="A CSV file, or with --corpus the corpus's files.")
]
Model = Annotated[str, Option(metavar="FOLDER", help="A model's folder or Hub repository.")]
Corpus = Annotated[str | None, Option(metavar="kaggle|amazon|rakuten", help="A paper's corpus.")]
AmazonCategory = Annotated[
    str, Option(metavar="NAME", help="The top category to keep of Amazon; '' keeps all.")
]
DEFAULT_AMAZON_CATEGORY = AMAZON_CLOTHING
Inputs = Annotated[str, Option(metavar="both|text|image", help="What to predict from.")]

Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The products' ids.")]
Title = Annotated[str | None, Option(metavar="COLUMN", help="The titles.")]
Description = Annotated[str | None, Option(metavar="COLUMN", help="The descriptions.")]
Text = Annotated[list[str] | None, Option(metavar="A,B", help="Further input columns.")]
Image = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Photo paths or URLs, or a pattern such as images/{id}.jpg."),
]
ImageRoot = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where photo paths start, if not at the catalogue's folder."),
]
Blank = Annotated[
    list[str] | None, Option(metavar="TEXT", help="A further spelling of blank. Repeatable.")
]
Encoding = Annotated[str, Option(metavar="NAME", help="The file's text encoding.")]


def names(lists: list[str] | None) -> list[str]:
    """Join the comma-separated lists of an option that may be repeated."""
    return [name.strip() for text in lists or [] for name in text.split(",") if name.strip()]
