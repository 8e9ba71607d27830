import json
from typing import Annotated

from typer import Option

from mm_attr.catalogue.layout import Layout
from mm_attr.cli import options
from mm_attr.metrics.tables import describe_scores

SPLIT_HELP = "train, validation, test or all. By default, rows that the model did not train on."


@options.shared_options(options.COLUMNS + options.CORPUS)
def evaluate(
    layout: Layout,
    catalogue: options.Catalogue,
    model: Annotated[str, Option(metavar="FOLDER", help=options.MODEL_HELP)],
    split: Annotated[str | None, Option(metavar="NAME", help=SPLIT_HELP)] = None,
    as_json: options.Json = False,
    inputs: options.Inputs = "both",
    precision: options.Precision = 0.95,
) -> None:
    """Score a model against a catalogue's labelled cells."""
    from mm_attr.workflows.evaluate import evaluate

    scores = evaluate(catalogue, model, layout, split=split, inputs=inputs, precision=precision)
    print(json.dumps(scores, indent=2) if as_json else describe_scores(scores))
