import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from mm_attr.cli import options
from mm_attr.data.layout import AMAZON_CLOTHING, Layout
from mm_attr.metrics.tables import describe_scores

HEAD_HELP = "sequential, multiclass, binary, multitask, attentive or self-attentive."
NEST_HELP = "Attributes that nest, coarse to fine. Repeatable. Inferred by default."


@options.with_layout
def train(
    layout: Layout,
    catalogue: options.Catalogue,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the model.")],
    attributes: Annotated[list[str] | None, Option(metavar="A,B", help="Columns to learn.")] = None,
    path: Annotated[str | None, Option(metavar="COLUMN", help="Paths such as A > B.")] = None,
    corpus: options.Corpus = None,
    amazon_category: options.AmazonCategory = AMAZON_CLOTHING,
    group_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Keeps a product's rows in one split.")
    ] = None,
    nest: Annotated[list[str] | None, Option(metavar="A,B", help=NEST_HELP)] = None,
    hierarchy: Annotated[bool, Option(help="Enforce nestings when decoding.")] = True,
    preset: Annotated[str, Option(metavar="fast|paper", help="Size and recipe.")] = "fast",
    head: Annotated[str, Option(metavar="NAME", help=HEAD_HELP)] = "sequential",
    inputs: options.Inputs = "both",
    backbone: Annotated[str | None, Option(metavar="NAME", help="Any timm model.")] = None,
    finetune_backbone: Annotated[bool, Option(help="Train the backbone too.")] = False,
    epochs: Annotated[float | None, Option(help="Passes over the training rows.")] = None,
    batch_size: Annotated[int | None, Option(help="Rows a step on each process.")] = None,
    learning_rate: Annotated[float | None, Option(help="The peak rate.")] = None,
    mixed_precision: Annotated[
        str | None, Option(metavar="no|fp16|bf16", help="By default, what the hardware has.")
    ] = None,
    report_to: Annotated[
        list[str] | None, Option(metavar="A,B", help="Loggers, such as tensorboard.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds training. The split stays the same.")] = 0,
) -> None:
    """Learn from a catalogue's labelled cells. Run it again to resume."""
    from accelerate import PartialState

    from mm_attr.jobs.train import train
    from mm_attr.training.recipe import Recipe

    layout = replace(
        layout,
        attributes=options.names(attributes),
        path=path,
        group_by=group_by,
        corpus=corpus,
        amazon_category=amazon_category,
    )
    recipe = Recipe(
        preset=preset,
        head=head,
        inputs=inputs,
        backbone=backbone,
        finetune_backbone=finetune_backbone,
        hierarchy=hierarchy,
        nest=[options.names([names]) for names in nest or []],
        seed=seed,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        mixed_precision=mixed_precision,
        report_to=options.names(report_to),
    )
    with redirect_stdout(sys.stderr):  # Trainer prints its log
        scores = train(catalogue, out, layout, recipe)
    if PartialState().is_main_process:
        print(f"Validation scores\n\n{describe_scores(scores)}")
