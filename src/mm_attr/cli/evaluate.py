import json
from dataclasses import replace
from typing import Annotated

from typer import Option

from mm_attr.cli import options
from mm_attr.data.layout import AMAZON_CLOTHING, Layout
from mm_attr.metrics.tables import describe_scores

SPLIT_HELP = "train, validation, test or all. By default, rows that the model did not train on."


@options.with_layout
def evaluate(
    layout: Layout,
    catalogue: options.Catalogue,
    model: options.Model,
    split: Annotated[str | None, Option(metavar="NAME", help=SPLIT_HELP)] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with fractions.")] = False,
    inputs: options.Inputs = "both",
    corpus: options.Corpus = None,
    amazon_category: options.AmazonCategory = AMAZON_CLOTHING,
) -> None:
    """Score a model against a catalogue's labelled cells."""
    from mm_attr.jobs.evaluate import evaluate

    layout = replace(layout, corpus=corpus, amazon_category=amazon_category)
    scores = evaluate(catalogue, model, layout, split=split, inputs=inputs)
    print(json.dumps(scores, indent=2) if as_json else describe_scores(scores))
