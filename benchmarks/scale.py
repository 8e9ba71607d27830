"""Time per row and peak memory as the catalogue grows.

python benchmarks/scale.py fill KAGGLE_FOLDER model 50000 500000
python benchmarks/scale.py train KAGGLE_FOLDER 12000 44000

Kaggle's products are repeated under new ids. For `fill`, every attribute is blank.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import typer

from mm_attr.metrics.tables import markdown_table

app = typer.Typer(help=__doc__, rich_markup_mode=None)


def write_catalogue(kaggle: Path, rows: int, out: Path) -> None:
    with open(kaggle / "styles.csv", newline="", encoding="utf-8") as source:
        products = [
            (r["productDisplayName"], r["id"], r["articleType"]) for r in csv.DictReader(source)
        ]
    with open(out, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "title", "image", "label"])
        for number, (title, id_, label) in zip(range(rows), cycle(products)):
            writer.writerow([number, title, kaggle.absolute() / "images" / f"{id_}.jpg", label])


def run(*arguments: object) -> tuple[float, float]:
    """Return a command's seconds and its peak resident megabytes."""
    start, program = time.perf_counter(), [sys.executable, "-m", "mm_attr", *map(str, arguments)]
    process = subprocess.Popen(program, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


@app.command()
def fill(kaggle: Path, model: Path, sizes: list[int], report: Path | None = None) -> None:
    """Fill each size with a report. `--report` keeps the last one."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "in.csv"), Path(folder, "out.csv")
        report = report or out.with_suffix(".html")
        for rows in sizes:
            write_catalogue(kaggle, rows, source)
            seconds, peak = run("fill", source, "--model", model, "--out", out, "--report", report)
            figures = rows, seconds, 1e6 * seconds / rows, peak, report.stat().st_size / 1e3
            results.append([f"{figure:,.0f}" for figure in figures])
    print(
        markdown_table(["Rows", "Seconds", "Microseconds a row", "Peak MB", "Report kB"], results)
    )


@app.command()
def train(kaggle: Path, sizes: list[int], inputs: str = "both") -> None:
    """One epoch from an empty feature cache, with the batch size held fixed."""
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["HF_ASSETS_CACHE"] = folder
            write_catalogue(kaggle, rows, source := Path(folder, "in.csv"))
            options = ["--attributes=label", "--epochs=1", "--batch-size=128", f"--inputs={inputs}"]
            _, peak = run("train", source, *options, "--out", Path(folder, "model"))
        print(f"{rows:,} products: {peak:,.0f} MB")


if __name__ == "__main__":
    app()
