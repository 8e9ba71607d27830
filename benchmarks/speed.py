"""How fast a model predicts every attribute from files on disk, through each interface.

python benchmarks/speed.py products.csv model

The CSV file needs the columns `title` and `image`, and no attribute columns.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import typer
from transformers import pipeline

from mm_attr import AttributePredictor, fill
from mm_attr.data.tables import open_table
from mm_attr.metrics.tables import markdown_table

SINGLE_PRODUCTS = 200


def main(catalogue: Path, model: Path) -> None:
    table = open_table(catalogue, ["title", "image"])
    title, image = table.require("title"), table.require("image")
    products = [{"title": r[title], "image": catalogue.parent / r[image]} for r in table.rows()]
    few = products[:SINGLE_PRODUCTS]
    predictor = AttributePredictor.from_pretrained(model)
    task = pipeline("product-attributes", model=str(model))
    predictor.predict(**products[0])  # the first call builds the constraints

    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "filled.csv")
        command = [
            sys.executable,
            "-m",
            "mm_attr",
            "fill",
            catalogue,
            "--model",
            model,
            "--out",
            out,
        ]
        cases: dict[str, tuple[int, Callable[[], object]]] = {
            "`predict`, one at a time": (len(few), lambda: [predictor.predict(**p) for p in few]),
            "`predict_many`": (len(products), lambda: list(predictor.predict_many(products))),
            "`pipeline`": (len(products), lambda: task(products)),
            "`fill`, model loaded": (len(products), lambda: fill(catalogue, predictor, out)),
            "`mm-attr fill`, with start-up": (
                len(products),
                lambda: subprocess.run(command, check=True, capture_output=True),
            ),
        }
        rows = []
        for name, (count, run) in cases.items():
            start = time.perf_counter()
            run()
            rows.append([name, f"{count:,}", f"{count / (time.perf_counter() - start):,.0f}"])
    print(markdown_table(["Interface", "Products", "Products a second"], rows))


if __name__ == "__main__":
    typer.run(main)
