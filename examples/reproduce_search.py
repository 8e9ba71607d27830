"""Redo the experiments of Zoghbi et al. 2016: a table of its eight combinations, and its curves.

    python examples/reproduce_search.py train.csv test.csv --out runs

Run it again to resume: the models that are in --out are kept.
"""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer
from datasets import DatasetDict

from mm_attr import Layout, evaluate_search, train_search
from mm_attr.cli import options, run_app
from mm_attr.cli.search import GROUPED_COLUMNS
from mm_attr.metrics.retrieval import retrieval_table
from mm_attr.search import SearchRecipe
from mm_attr.search.training.pairs import open_pairs
from mm_attr.workflows.search.plots import plot_curves

MODELS = [*product(("cca", "bilda"), ("sift", "cnn")), ("contrastive", "cnn")]
app = typer.Typer(add_completion=False, rich_markup_mode=None)


@app.command(help=__doc__)
@options.shared_options(GROUPED_COLUMNS)
def reproduce(
    layout: Layout,
    training: Path,
    test: Path,
    out: Annotated[Path, typer.Option(help="Where to keep models and plots.")] = Path("runs"),
    backbone: Annotated[str | None, typer.Option(help="Any timm model.")] = None,
) -> None:
    rows: dict[str, Any] = {}
    # CCA describes a test photo by the nearest training texts.
    files = {"train": training, "test": test}
    splits = DatasetDict({n: open_pairs(file, layout).whole for n, file in files.items()})
    for vocabulary in ("glossary", "pos"):
        scores = {}
        for method, features in MODELS:
            model = out / f"{method}-{features}-{vocabulary}"
            if not (model / "config.json").exists():
                train_search(
                    training, model, layout, SearchRecipe(method, features, vocabulary, backbone)
                )
            scores[f"{method}, {features}"] = evaluate_search(splits, model, layout)
        plot_curves(scores, out / f"curves-{vocabulary}.png")
        baselines = next(iter(scores.values()))["baselines"]
        rows |= {f"{vocabulary}: {name}": each for name, each in (scores | baselines).items()}
    print(retrieval_table(rows))


if __name__ == "__main__":
    run_app(app)
