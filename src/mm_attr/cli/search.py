import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from mm_attr.catalogue.layout import Layout
from mm_attr.cli import options
from mm_attr.errors import InputError
from mm_attr.hub.outputs import Output, claimed

if TYPE_CHECKING:
    from mm_attr.search import Hit

app = Typer(
    help="Find photos for words, and words for a photo.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

COLUMNS = options.only(
    options.COLUMNS + options.CORPUS,
    *("id", "title", "description", "text", "image", "image_root", "encoding"),
    *("sheet", "shop", "corpus", "amazon_category"),
)
GROUPED_COLUMNS = COLUMNS + options.only(options.TARGETS, "group_by")
PRETRAINED_HELP = (
    "A SigLIP or DINOv2 model to build on, or none. DINOv2 is the default for large photos."
)

Index = Annotated[Path, Argument(metavar="INDEX", help="An index's folder.")]
Model = Annotated[str, Option(metavar="FOLDER", help="A search model, or a SigLIP model.")]
Top = Annotated[int, Option(metavar="K", help="How many results.")]


@app.command()
@options.shared_options(GROUPED_COLUMNS)
def train(
    layout: Layout,
    catalogue: options.Catalogue,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the model.")],
    method: Annotated[str, Option(metavar="contrastive|cca|bilda")] = "contrastive",
    features: Annotated[str, Option(metavar="cnn|sift", help="Of photos.")] = "cnn",
    vocabulary: Annotated[str, Option(metavar="pos|glossary|FILE", help="The terms.")] = "pos",
    pretrained: Annotated[str | None, Option(metavar="NAME", help=PRETRAINED_HELP)] = None,
    backbone: Annotated[str | None, Option(metavar="NAME", help="Any timm model.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn from a catalogue's pairs of text and photo."""
    from mm_attr.metrics.retrieval import describe_retrieval
    from mm_attr.search import SearchRecipe
    from mm_attr.workflows.search.train import train_search

    recipe = SearchRecipe(method, features, vocabulary, backbone, pretrained, seed)
    print(describe_retrieval(train_search(catalogue, out, layout, recipe, overwrite=overwrite)))


@app.command()
@options.shared_options(COLUMNS)
def index(
    layout: Layout,
    catalogue: options.Catalogue,
    model: Model,
    out: Annotated[Path, Option(metavar="INDEX", help="A new index, or one to update.")],
    prune: Annotated[bool, Option("--prune", help="Remove products that are not here.")] = False,
) -> None:
    """Add a catalogue's products to an index, in place of any with the same ids."""
    from mm_attr.workflows.search.index import index_catalogue

    print(index_catalogue(catalogue, model, out, layout, prune=prune))


@app.command()
def remove(index: Index, ids: Annotated[list[str], Argument(metavar="ID...")]) -> None:
    """Remove products from an index."""
    from mm_attr.search import SearchIndex

    print(f"Removed {SearchIndex(index).remove(ids):,} of {len(ids):,} products.")


@app.command()
def query(
    index: Index,
    text: Annotated[str | None, Argument(help="Words, or - to read a query a line.")] = None,
    like: Annotated[Path | None, Option(metavar="PHOTO", help="A photo to resemble.")] = None,
    where: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Repeatable.")] = None,
    top: Top = 10,
    as_json: options.Json = False,
) -> None:
    """List the products that best match words, a photo, or both."""
    from mm_attr.search import SearchIndex
    from mm_attr.search.modeling.model import UnanswerableQuery

    filters: dict[str, list[str]] = {}
    for column, equals, value in (condition.partition("=") for condition in where or []):
        if not equals:
            raise InputError(f"--where takes COLUMN=VALUE, not {column!r}.")
        filters.setdefault(column.strip().casefold(), []).append(value)
    opened = SearchIndex(index)

    def search(words: str | None) -> list[Hit]:
        hits = opened.query(words, like, filters, top)
        if unknown := opened.model.unknown_words(words or ""):
            print(f"Ignored, as the model does not know them: {' '.join(unknown)}", file=sys.stderr)
        return hits

    if text != "-":
        print(_listing(hits := search(text), as_json), end="")
        if not hits:
            print("No product matches.", file=sys.stderr)
        return
    for line in map(str.strip, sys.stdin):
        try:
            hits = search(line)
        except UnanswerableQuery as error:  # each line still gets its answer
            print(error, file=sys.stderr)
            hits = []
        print(_listing(hits, as_json), end="" if as_json else "\n", flush=True)


def _listing(hits: list[Hit], as_json: bool) -> str:
    if as_json:
        return json.dumps(list(map(asdict, hits))) + "\n"
    return "".join(f"{hit.id}\t{hit.score:.3f}\t{hit.text[:100]}\n" for hit in hits)


@app.command()
def describe(
    index: Index,
    photo: Annotated[Path, Argument(metavar="PHOTO")],
    top: Top = 10,
    as_json: options.Json = False,
) -> None:
    """List the terms that best describe a photo."""
    from mm_attr.search import SearchIndex

    terms = SearchIndex(index).describe(photo, top)
    if as_json:
        print(json.dumps([{"term": term, "score": score} for term, score in terms]))
    else:
        print("\n".join(f"{term}\t{score:.3f}" for term, score in terms))


@app.command()
@options.shared_options(GROUPED_COLUMNS)
def evaluate(
    layout: Layout,
    catalogue: options.Catalogue,
    model: Model,
    gallery: Annotated[int, Option(help="How many products to search among.")] = 1000,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the curves, as PNG.")] = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a search model in both directions, beside the random and frequency baselines."""
    from mm_attr.metrics.retrieval import describe_retrieval
    from mm_attr.workflows.search.evaluate import evaluate_search
    from mm_attr.workflows.search.plots import plot_curves

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("End --plot in .png, .svg or .pdf.")
    with claimed([picture := Output(plot, "plot", overwrite) if plot else None], catalogue):
        scores = evaluate_search(catalogue, model, layout, gallery=gallery)
        print(json.dumps(scores, indent=2) if as_json else describe_retrieval(scores))
        if picture:
            with picture.writing() as partial:
                plot_curves({"model": scores}, partial)
