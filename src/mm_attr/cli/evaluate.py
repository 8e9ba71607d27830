import json
from typing import Annotated

from typer import Option

from mm_attr.cli import options
from mm_attr.data.layout import Layout
from mm_attr.metrics.tables import describe_scores

SPLIT_HELP = "train, validation, test or all. By default, rows that the model did not train on."


def evaluate(
    catalogue: options.Catalogue,
    model: options.Model,
    split: Annotated[str | None, Option(metavar="NAME", help=SPLIT_HELP)] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with fractions.")] = False,
    inputs: options.Inputs = "both",
    corpus: options.Corpus = None,
    amazon_category: options.AmazonCategory = options.DEFAULT_AMAZON_CATEGORY,
    id_: options.Id = None,
    title: options.Title = None,
    description: options.Description = None,
    text: options.Text = None,
    image: options.Image = None,
    image_root: options.ImageRoot = None,
    blank: options.Blank = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Score a model against a catalogue's labelled cells."""
    from mm_attr.jobs.evaluate import evaluate

    layout = Layout(
        id=id_,
        title=title,
        description=description,
        text=options.names(text),
        image=image,
        image_root=image_root,
        blanks=blank or (),
        encoding=encoding,
        corpus=corpus,
        amazon_category=amazon_category,
    )
    scores = evaluate(catalogue, model, layout, split=split, inputs=inputs)
    print(json.dumps(scores, indent=2) if as_json else describe_scores(scores))
