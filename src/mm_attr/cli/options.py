"""Options that several commands share. Each is named after its field in `Layout` or `Recipe`."""

import logging
import os
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mm_attr.catalogue.layout import AMAZON_CLOTHING, Layout

Catalogue = Annotated[
    str, Argument(metavar="CATALOGUE", help="A CSV, TSV, JSON, XML, Parquet or xlsx file.")
]
Inputs = Annotated[str, Option(metavar="both|text|image", help="What to predict from.")]
Precision = Annotated[
    float, Option(help="The share of written cells that should be right. 0 writes them all.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace outputs that were edited, or that are not ours.")
]
Changes = Annotated[
    Path | None, Option(metavar="FILE", help="Also write only what changed, for the importer.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
MODEL_HELP = "A model's folder or Hub repository."
COMMA_SEPARATED = ("attributes", "text", "report_to")


def _option(
    name: str, kind: Any, help: str, metavar: str | None = None, default: Any = None, **extra: Any
) -> Parameter:
    flags = ["--blank"] if name == "blanks" else []
    annotation = Annotated[kind, Option(*flags, metavar=metavar, help=help, **extra)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


COLUMNS = (
    _option("id", str, "The products' ids.", "COLUMN"),
    _option("title", str, "The titles.", "COLUMN"),
    _option("description", str, "The descriptions.", "COLUMN"),
    _option("text", list[str], "Further input columns.", "A,B"),
    _option("image", str, "Photo paths or URLs, or a pattern such as images/{id}.jpg.", "COLUMN"),
    _option("image_root", Path, "Where photo paths start, if not beside the catalogue.", "FOLDER"),
    _option("blanks", list[str], "A further spelling of blank. Repeatable.", "TEXT"),
    _option("none", list[str], "A label for no such value, never written. Repeatable.", "TEXT"),
    _option("list_separator", str, "Makes each attribute's cell a set of values.", "TEXT"),
    _option("taxonomy", Path, "The categories that a path may take.", "FILE|FOLDER|shopify|google"),
    _option(
        "shop", str, "Whose export it is. Recognised by default; none is a plain table.", "NAME"
    ),
    _option("sheet", str, "The sheet of a workbook.", "NAME"),
    _option("encoding", str, "The file's text encoding.", "NAME", "utf-8"),
)
HISTORY = (
    _option("history", list[Path], "An earlier fill's review, if it lies elsewhere.", "FILE"),
)
TARGETS = (
    _option("attributes", list[str], "Columns to learn. A shop's export has its own.", "A,B"),
    _option("path", str, "A column of paths such as A > B, to learn.", "COLUMN"),
    _option("values", Path, "The values that attributes may take.", "FILE"),
    *HISTORY,
    _option("max_depth", int, "Cuts paths to this many levels.", min=1),
    _option("group_by", str, "Keeps a product's rows in one split.", "COLUMN"),
)
CORPUS = (
    _option("corpus", str, "Reads CATALOGUE as that corpus.", "kaggle|amazon|rakuten"),
    _option(
        "amazon_category", str, "The top category to keep; '' keeps all.", "NAME", AMAZON_CLOTHING
    ),
)
RECIPE = (
    _option("preset", str, "Which members the model has.", "auto|few-shot|fast|paper", "auto"),
    _option(
        "head",
        str,
        "sequential, multiclass, binary, multitask, attentive or self-attentive.",
        "NAME",
        "sequential",
    ),
    _option("nest", list[str], "Attributes that nest, coarse to fine. Repeatable.", "A,B"),
    _option("hierarchy", bool, "Enforce nestings when decoding.", default=True),
    _option("backbone", str, "Any timm model.", "NAME"),
    _option("text_encoder", str, "A sentence encoder, for the matcher.", "NAME"),
    _option("photo_encoder", str, "A SigLIP or DINOv2 model, for the matcher.", "NAME"),
    _option("finetune_backbone", bool, "Train the backbone too.", default=False),
    _option("epochs", float, "Passes over the training rows."),
    _option("batch_size", int, "Rows a step on each process."),
    _option("learning_rate", float, "The peak rate."),
    _option("mixed_precision", str, "By default, what the hardware has.", "no|fp16|bf16"),
    _option("report_to", list[str], "Loggers, such as tensorboard.", "A,B"),
    _option("seed", int, "Seeds training. The split stays the same.", default=0, min=0),
)
VERBOSE = (_option("verbose", bool, "Also show losses and libraries' warnings.", default=False),)


def only(options: tuple[Parameter, ...], *names: str) -> tuple[Parameter, ...]:
    return tuple(option for option in options if option.name in names)


def shared_options(
    layout: tuple[Parameter, ...], recipe: tuple[Parameter, ...] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. It receives them as a `layout` and as `recipe` fields."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters = signature(command).parameters.values()
        own = [p for p in parameters if p.name not in ("layout", "recipe")]

        @wraps(command)
        def run(**values: Any) -> None:
            if values.get("verbose"):
                logging.getLogger("mm_attr").setLevel(logging.DEBUG)
                os.environ["TRANSFORMERS_VERBOSITY"] = "warning"
            built = {"recipe": _fields(recipe, values)} if recipe else {}
            arguments = {parameter.name: values[parameter.name] for parameter in own}
            command(layout=Layout(**_fields(layout, values)), **built, **arguments)

        run.__signature__ = Signature([*own, *layout, *recipe, *VERBOSE * bool(recipe)])  # type: ignore[attr-defined]
        return run

    return decorate


def _fields(options: tuple[Parameter, ...], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the user has set."""
    fields = {p.name: values[p.name] for p in options if values[p.name] not in (p.default, [])}
    for name in fields.keys() & COMMA_SEPARATED:
        fields[name] = _names(",".join(fields[name]))
    if "nest" in fields:
        fields["nest"] = list(map(_names, fields["nest"]))
    return fields


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
