"""Redo the experiments of Arslan et al. 2019, and print its Tables 2 to 7 beside ours.

    python examples/reproduce.py --kaggle kaggle.zip --out runs

Run it again to resume: finished runs are kept, and an interrupted one restarts from its last
checkpoint. It also works under `accelerate launch`.
"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from paper_tables import PAPER, render_tables

from mm_attr import InputError, Layout, Recipe, evaluate, train
from mm_attr.cli import run_app
from mm_attr.encoders.processes import start_processes

Corpus = Annotated[str | None, typer.Option(metavar="PATH", help="This corpus's files.")]
app = typer.Typer(add_completion=False, rich_markup_mode=None)


@app.command(help=__doc__)
def reproduce(
    kaggle: Corpus = None,
    amazon: Corpus = None,
    rakuten: Corpus = None,
    out: Annotated[Path, typer.Option(help="Where to keep models and scores.")] = Path("runs"),
    preset: Annotated[str, typer.Option(metavar="fast|paper")] = "fast",
    backbone: Annotated[str | None, typer.Option(help="Any timm model.")] = None,
    epochs: Annotated[float | None, typer.Option(help="The same for every run.")] = None,
    seed: int = 0,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="HEAD/INPUTS", help="Train just these, to share out the grid."),
    ] = None,
) -> None:
    given = {"rakuten": rakuten, "kaggle": kaggle, "amazon": amazon}
    sources = {corpus: source for corpus, source in given.items() if source}
    if not sources:
        raise InputError("Name at least one of --kaggle, --amazon and --rakuten.")
    grid = [(corpus, run) for corpus in sources for run in PAPER[corpus]["test"]]
    if strange := set(only or []) - {run for _, run in grid}:
        raise InputError(f"The grid has no {', '.join(strange)}. Try sequential/both.")

    settings = {"preset": preset, "backbone": backbone, "epochs": epochs, "seed": seed}
    results: dict[str, dict[str, Any]] = {corpus: {} for corpus in sources}
    for corpus, run in grid:
        folder, source = out / corpus / run, sources[corpus]
        identity = settings | {"source": describe_source(source)}
        result = saved_result(folder, identity)
        if result is None and (not only or run in only):
            head, inputs = run.split("/")
            recipe = Recipe(head=head, inputs=inputs, hierarchy=False, **settings)
            result = run_once(source, Layout(corpus=corpus), recipe, folder, identity)
        if result:
            results[corpus][run] = result
    print(render_tables(results))


def describe_source(source: str) -> list[Any]:
    path = Path(source)
    return [path.name, path.stat().st_size if path.is_file() else None]


def saved_result(folder: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    """Return a finished run's scores, unless it had other settings or another corpus file."""
    file = folder / "result.json"
    result = json.loads(file.read_bytes()) if file.exists() else None
    return result if result and result["identity"] == identity else None


def run_once(
    source: str, layout: Layout, recipe: Recipe, folder: Path, identity: dict[str, Any]
) -> dict[str, Any]:
    processes = start_processes()
    result = {"identity": identity, "validation": train(source, folder / "model", layout, recipe)}
    if processes.is_main_process:
        result["test"] = evaluate(source, folder / "model", layout, split="test")
        (folder / "result.partial").write_text(json.dumps(result, indent=2))
        (folder / "result.partial").replace(folder / "result.json")
    processes.wait_for_everyone()
    return result


if __name__ == "__main__":
    run_app(app)
