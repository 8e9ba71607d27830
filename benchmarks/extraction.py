"""Values copied from the text, through the public functions and with default settings.

python benchmarks/extraction.py corpus extraction/oa-mine [--small] [--seed 0]
python benchmarks/extraction.py hidden EXPORT... --attributes Vendor [--show 30]

Settings were chosen on training rows alone.
"""

import csv
import random
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import torch
import typer
from transformers import AutoModel, AutoTokenizer

from mm_attr import AttributePredictor, Layout, Recipe, fill, load_extraction, train
from mm_attr.attributes.training.matcher.pretrained import ENGLISH_ENCODER
from mm_attr.attributes.trust.calibration import DEFAULT_PRECISION
from mm_attr.attributes.trust.policy import Policy, tally
from mm_attr.catalogue.reader import Catalogue
from mm_attr.encoders.hardware import native_bf16
from mm_attr.metrics.tables import markdown_table, percent
from mm_attr.schema.values import fold

app = typer.Typer()


@torch.no_grad()
def bare_seconds(texts: list[str]) -> float:
    tokenizer, model = (
        each.from_pretrained(ENGLISH_ENCODER) for each in (AutoTokenizer, AutoModel)
    )
    start, ordered = time.perf_counter(), sorted(texts, key=len)
    for first in range(0, len(texts), 32):
        with native_bf16(model.device):
            model(**tokenizer(ordered[first : first + 32], padding=True, return_tensors="pt"))
    return time.perf_counter() - start


@app.command()
def corpus(folder: Path, small: bool = False, seed: int = 0, out: Path | None = None) -> None:
    """Exact-match micro F1 over the attributes that a test row lists, and what fill would write."""
    parts, start = load_extraction(folder, small), time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        train(parts, out or scratch, recipe=Recipe(seed=seed), overwrite=True)
        training, predictor = (
            time.perf_counter() - start,
            AttributePredictor.from_pretrained(out or scratch),
        )
    texts, start = parts["test"]["text"][:], time.perf_counter()
    predictions = list(predictor.predict_many({"title": text} for text in texts))
    seconds = time.perf_counter() - start

    counts: Counter[str] = Counter()
    policy = Policy(predictor.calibration, DEFAULT_PRECISION, tally(predictions))
    for prediction, labels in zip(predictions, parts["test"]["labels"], strict=True):
        sure = {name: value for name, (value, _) in policy.decide(prediction).sure.items()}
        counts["unlisted"] += sum(not labels.get(name) for name in predictor.schema.names)
        counts["unlisted written"] += sum(not labels.get(name) for name in sure)
        for name, right in ((name, right) for name, right in labels.items() if right):
            counts["values"] += any(right)
            for kind, value in (
                ("given", prediction.values.get(name)),
                ("written", sure.get(name)),
            ):
                counts[kind] += bool(value)
                counts[f"{kind} right"] += bool(value) and value in right
    figures = {
        "F1 %": percent(2 * counts["given right"] / (counts["given"] + counts["values"])),
        "Written %": percent(counts["written"] / counts["values"]),
        "Their precision %": percent(counts["written right"] / max(1, counts["written"])),
        "Unlisted written %": percent(counts["unlisted written"] / counts["unlisted"]),
        "A row": f"{counts['unlisted written'] / len(texts):.2f}",
        "Training s": f"{training:.0f}",
        "Rate, of the bare encoder's": f"{bare_seconds(texts) / seconds:.2f}",
    }
    name = f"{folder.name}, {'small' if small else 'large'}, seed {seed}"
    print(markdown_table(["", *figures], [[name, *figures.values()]]))


@app.command()
def hidden(exports: list[Path], attributes: Annotated[str, typer.Option()], show: int = 0) -> None:
    """Hide half of some columns' cells, fill them, and compare. `show` prints written cells."""
    rows, shown = [], []
    for export in exports:
        layout, generator = Layout(attributes=attributes.split(",")), random.Random(0)
        source, truth = Catalogue(export, layout), {}
        header, table = source.table.header, []
        for number, row in source.numbered_rows():
            table.append(list(row))
            for column, name in source.label_columns.items() if number else ():
                if row[column].strip() and generator.random() < 0.5:
                    truth[source.product_id(row, number), name] = row[column], source.title(row)
                    table[-1][column] = ""
        with tempfile.TemporaryDirectory() as scratch:
            with open(file := Path(scratch, "shop.csv"), "w", encoding="utf-8", newline="") as out:
                csv.writer(out).writerows([header, *table])
            start = time.perf_counter()
            review = fill(file, None, Path(scratch, "filled.csv"), layout, inputs="text").review
            seconds = time.perf_counter() - start
            with open(review, encoding="utf-8-sig", newline="") as lines:
                cells = [
                    (x, *truth[key])
                    for x in csv.DictReader(lines)
                    if (key := (x["id"], x["attribute"])) in truth
                ]
        for name in layout.attributes:
            own = [cell for cell in cells if cell[0]["attribute"] == name]
            written = [cell for cell in own if cell[0]["filled"] == "true"]
            right = [
                sum(fold(x["value"]) == fold(label) for x, label, _ in each)
                for each in (own, written)
            ]
            copied = sum(bool(line["quote"]) for line, *_ in written)
            rows.append(
                [
                    export.stem,
                    name,
                    len(own),
                    right[0],
                    len(written),
                    right[1],
                    copied,
                    round(seconds),
                ]
            )
            shown += [cell for cell in written if cell[0]["quote"]]
    header = [
        "Export",
        "Attribute",
        "Blank",
        "Best guess right",
        "Written",
        "Right",
        "Copied",
        "Seconds",
    ]
    print(markdown_table(header, rows))
    for line, label, title in random.Random(0).sample(shown, min(show, len(shown))):
        print(f"{line['value']!r} for {label!r}, from {line['quote']!r} in {title!r}")


if __name__ == "__main__":
    app()
