"""Time each feature through each interface, from files on disk and with an empty feature cache.

python benchmarks/speed.py KAGGLE_FOLDER FULL_SIZE_PHOTOS --model model --model int8 --search search

The products are Kaggle's test split. `--autogluon PYTHON` times that peer on the first 1,000.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import pandas as pd
import typer
from PIL import Image
from timing import empty_feature_cache, seconds
from transformers import pipeline

from mm_attr import AttributePredictor, Layout, evaluate, fill, index_catalogue, load_kaggle
from mm_attr.encoders.pixels import fit_photo, load_photo
from mm_attr.metrics.tables import markdown_table
from mm_attr.search import SearchModel

SMALL, FULL_SIZE_COPIES, SINGLE, PEER_ROWS = 100, 10, 50, 1000

Row = list[str]


def command(*arguments: object) -> None:
    program = [sys.executable, "-m", "mm_attr", *map(str, arguments)]
    subprocess.run(program, check=True, capture_output=True)


def write_inputs(kaggle: Path, full_size: Path, folder: Path) -> dict[str, Path]:
    products = load_kaggle(kaggle)["test"]
    rows = [(p["id"], p["text"], p["image"], p["labels"]["articleType"]) for p in products]
    table = pd.DataFrame(rows, columns=["id", "title", "image", "label"])
    table = table[table["image"].map(os.path.exists)]
    copies = []
    for number, photo in enumerate(sorted(full_size.iterdir()) * FULL_SIZE_COPIES):
        copies.append(folder / f"{number}.jpg")
        copies[-1].write_bytes(photo.read_bytes() + b"%d" % number)  # new to the feature cache
    tables = {
        f"{SMALL} small photos": table[:SMALL],
        f"{len(table):,} small": table,
        f"{len(copies)} full-size": table[: len(copies)].assign(image=copies),
    }
    for number, each in enumerate(tables.values()):
        each.to_csv(folder / f"{number}.csv", index=False)
    return {name: folder / f"{number}.csv" for number, name in enumerate(tables)}


def rates(files: dict[str, Path], work: Callable[[Path], object]) -> Row:
    timed = ((len(pd.read_csv(file)), seconds(partial(work, file))) for file in files.values())
    return [f"{count / taken:,.0f}" for count, taken in timed]


def products_of(file: Path) -> list[dict[str, Any]]:
    return pd.read_csv(file, keep_default_na=False)[["title", "image"]].to_dict("records")


def milliseconds(files: dict[str, Path], work: Callable[[dict[str, Any]], object]) -> Row:
    last = (products_of(file)[-SINGLE:] for file in files.values())
    samples = ([product for product in each if is_whole(product["image"])] for each in last)
    return [f"{1000 * median(seconds(partial(work, p)) for p in s):.1f} ms" for s in samples]


def time_model(model: Path, files: dict[str, Path], out: Path, whole: bool) -> Iterator[Row]:
    predictor = AttributePredictor.from_pretrained(model)
    name = predictor.backend.name
    yield [f"`predict`, {name}", *milliseconds(files, lambda p: predictor.predict(**p))]
    yield [f"`fill`, {name}", *rates(files, lambda file: fill(file, predictor, out))]
    if not whole:
        return
    task, report = pipeline("product-attributes", model=str(model)), out.with_suffix(".html")
    cases: dict[str, Callable[[Path], object]] = {
        "`predict_many`": lambda file: list(predictor.predict_many(products_of(file))),
        "`pipeline`": lambda file: task(products_of(file)),
        "`fill` with a report": lambda file: fill(file, predictor, out, report=report),
        "`mm-attr fill`, with start-up": lambda f: command(
            "fill", f, "--model", model, "--out", out
        ),
    }
    yield from ([title, *rates(files, work)] for title, work in cases.items())
    labelled = {n: f.with_suffix(".labelled.csv") for n, f in files.items()}
    for file, copy in zip(files.values(), labelled.values(), strict=True):
        pd.read_csv(file).rename(columns={"label": "articleType"}).to_csv(copy, index=False)
    yield ["`evaluate`", *rates(labelled, lambda file: evaluate(file, predictor))]


def time_search(folder: Path, files: dict[str, Path], work: Path) -> Iterator[Row]:
    @empty_feature_cache()
    def index(file: Path) -> None:
        indexes[file] = index_catalogue(file, models[file], work / file.stem, Layout()).index

    @empty_feature_cache()
    def index_by_command(file: Path) -> None:
        command("search", "index", file, "--model", folder, "--out", tempfile.mkdtemp(dir=work))

    indexes: dict[Path, Any] = {}
    models = {file: SearchModel.from_pretrained(folder) for file in files.values()}
    yield ["`index_catalogue`", *rates(files, index)]
    yield ["`mm-attr search index`, with start-up", *rates(files, index_by_command)]
    queries = {
        "`query`, words": lambda index, p: index.query(p["title"]),
        "`query`, words and a filter": lambda i, p: i.query(p["title"], where={"label": "Tshirts"}),
        "`query`, a photo": lambda index, p: index.query(like=p["image"]),
        "`describe`": lambda index, p: index.describe(p["image"]),
    }
    for title, query in queries.items():
        each = (milliseconds({"": file}, partial(query, indexes[file])) for file in files.values())
        yield [title, *(cell for (cell,) in each)]


def time_peer(python: Path, model: Path, files: dict[str, Path], work: Path) -> Iterator[Row]:
    results = []
    for file in files.values():
        table = pd.read_csv(file)[:PEER_ROWS]
        table[table["image"].map(is_whole)].to_csv(work / "peer.csv", index=False)
        script = Path(__file__).with_name("autogluon_peer.py")
        printed = subprocess.check_output([python, script, work / "peer.csv", model])
        results.append(json.loads(printed.splitlines()[-1]))
    yield ["AutoGluon, one product", *(f"{1000 * r['seconds_for_one']:.1f} ms" for r in results)]
    yield ["AutoGluon, one attribute", *(f"{r['rate']:,.0f}" for r in results)]


def is_whole(photo: str | Path) -> bool:
    return b"\xff\xd9" in Path(photo).read_bytes()[-16:]  # a JPEG's last marker


def time_decoding(full_size: Path, size: list[int]) -> str:
    photos = list(filter(is_whole, full_size.iterdir()))
    reduced = seconds(lambda: [load_photo(photo, size) for photo in photos])
    whole = seconds(lambda: [fit_photo(Image.open(p).convert("RGB"), size) for p in photos])
    return (
        f"Full-size JPEGs to {size[0]}x{size[1]} on one thread: {len(photos) / reduced:.0f} a "
        f"second, against {len(photos) / whole:.0f} when decoded whole."
    )


def main(
    kaggle: Path,
    full_size: Path,
    model: Annotated[list[Path] | None, typer.Option(help="Later ones get two rows.")] = None,
    search: Path | None = None,
    autogluon: Path | None = None,
    peer_model: Annotated[Path, typer.Option(help="Where AutoGluon's is kept.")] = Path(
        "runs/peer"
    ),
) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        work, rows = Path(temporary), []
        files = write_inputs(kaggle, full_size, work)
        for number, folder in enumerate(model or []):
            rows += time_model(folder, files, work / "filled.csv", whole=not number)
        rows += time_search(search, files, work) if search else []
        rows += time_peer(autogluon, peer_model, files, work) if autogluon else []
    print(markdown_table(["Products a second, or the median time", *files], rows), end="\n\n")
    print(*(time_decoding(full_size, size) for size in ([80, 64], [192, 144])), sep="\n")
    print(f"`mm-attr --help`: {median(seconds(lambda: command('--help')) for _ in range(5)):.2f} s")


if __name__ == "__main__":
    typer.run(main)
