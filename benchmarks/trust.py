"""What `fill` and `audit` promise, measured on real catalogues.

python benchmarks/trust.py shifts hm/articles.csv kaggle/styles.csv EXPORT.csv...
python benchmarks/trust.py known kaggle.zip model
python benchmarks/trust.py foreign musical-instruments.json model
python benchmarks/trust.py blanked kaggle.zip
python benchmarks/trust.py swapped kaggle.zip
"""

import random
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from datasets import Dataset, DatasetDict
from shifts import corpora, shifts

from mm_attr import AttributePredictor, audit, evaluate, fill, load_kaggle, train
from mm_attr.catalogue.corpora.amazon import read_amazon
from mm_attr.metrics.tables import describe_scores, markdown_table, percent

SWAPPED = ("articleType", "baseColour")
CASES = (
    *("random", "some categories", "some brands", "oldest ids", "values removed", "variants"),
    *("wrong labels", "three weeks", "top of a shop"),
)
app = typer.Typer(help=__doc__, rich_markup_mode=None)


@app.command("shifts")
def shifted(
    articles: Path,
    styles: Path,
    exports: Annotated[list[Path] | None, typer.Argument()] = None,
    case: Annotated[list[str], typer.Option()] = CASES,
    labels: Annotated[list[int], typer.Option()] = (30, 100, 300, 1000, 3000),
    seeds: int = 2,
    tuning: bool = False,
) -> None:
    """The precision of written cells where the labelled products are no fair sample."""
    print(shifts(corpora(articles, styles, tuning), exports or [], case, labels, seeds))


@app.command()
def known(kaggle: Path, model: Path) -> None:
    """The accuracy of the other cells, before and after one attribute is given."""
    predictor, test = AttributePredictor.from_pretrained(model), load_kaggle(kaggle)["test"]
    products, rows = test.to_list(), []

    def predict(*given: str) -> list[dict[str, str | None]]:
        requests = (
            {"title": p["text"], "image": p["image"], "known": {n: p["labels"][n] for n in given}}
            for p in products
        )
        return [prediction.values for prediction in predictor.predict_many(requests)]

    def others_right(chains: list[dict[str, str | None]], given: str) -> str:
        pairs = zip(chains, products, strict=True)
        right = ((c[n] or "") == p["labels"][n] for c, p in pairs for n in c if n != given)
        return percent(fmean(right))

    unaided = predict()
    for name in ("articleType", "year"):
        aided = predict(name)
        schema = predictor.schema
        seen = (c for c in aided if not c[name] or schema.knows(name, c[name]))
        broken = sum(not schema.is_consistent(chain) for chain in seen)
        rows.append([name, others_right(unaided, name), others_right(aided, name), broken])
    print(markdown_table(["Given", "Other cells, before %", "After %", "Broken chains"], rows))


@app.command()
def foreign(amazon: Path, model: Path) -> None:
    """How many titled products of another kind of shop get an `articleType`."""
    titles = [product["text"] for product in read_amazon(amazon, "") if product["text"]]
    with tempfile.TemporaryDirectory() as folder:
        table = Dataset.from_dict({"title": titles})
        summary = fill(table, model, Path(folder, "filled.parquet"), inputs="text")
    print(f"articleType was filled for {summary.filled['articleType']} of {len(titles)} products.")


@app.command()
def blanked(kaggle: Path, share: float = 0.3) -> None:
    """Test scores after blanking training and validation cells at random."""
    splits, generator = load_kaggle(kaggle), random.Random(0)

    def blank(labels: dict[str, str]) -> dict[str, Any]:
        return {"labels": {n: None if generator.random() < share else v for n, v in labels.items()}}

    for name in ("train", "validation"):
        splits[name] = splits[name].map(blank, input_columns="labels")
    with tempfile.TemporaryDirectory() as model:
        train(splits, model)
        scores = evaluate(splits, model, split="test")
    print(describe_scores(scores))


@app.command()
def swapped(kaggle: Path, share: float = 0.02, top: float = 0.05) -> None:
    """How many randomly swapped labels `audit` ranks near the top."""
    splits, generator, swaps = load_kaggle(kaggle), random.Random(0), set()
    products = [product for part in splits.values() for product in part]
    for name in SWAPPED:
        labelled = [product for product in products if product["labels"][name]]
        values = [product["labels"][name] for product in labelled]
        for product in generator.sample(labelled, round(share * len(labelled))):
            # Another product's label is harder to spot than one drawn evenly from the classes.
            while (value := generator.choice(values)) == product["labels"][name]:
                pass
            product["labels"][name] = value
            swaps.add((product["id"], name))
    noisy = DatasetDict(train=Dataset.from_list(products, splits["train"].features))
    with tempfile.TemporaryDirectory() as folder:
        suspects = audit(noisy, Path(folder, "audit.csv"))
    rows = []
    for names in (*((name,) for name in SWAPPED), SWAPPED):
        ranked = [(s.id, s.attribute) for s in suspects if s.attribute in names]
        first = set(ranked[: round(top * len(names) * len(products))])
        found = [swap in first for swap in swaps if swap[1] in names]
        rows.append([" and ".join(names), len(found), percent(fmean(found))])
    print(markdown_table(["Cells", "Swaps", f"In the top {top:.0%}, %"], rows))


if __name__ == "__main__":
    app()
