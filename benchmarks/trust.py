"""What `fill` and `audit` promise, measured on real catalogues.

python benchmarks/trust.py shifts hm/articles.csv kaggle/styles.csv EXPORT.csv...
python benchmarks/trust.py known kaggle.zip model
python benchmarks/trust.py foreign IMPLICITAVE_FOLDER kaggle.zip model
python benchmarks/trust.py blanked kaggle.zip
python benchmarks/trust.py swapped kaggle.zip
"""

import random
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from challenges import read_titles
from datasets import Dataset, DatasetDict
from shifts import corpora, shifts

from mm_attr import AttributePredictor, audit, evaluate, load_kaggle, train
from mm_attr.attributes.predicting.run import PredictionRun
from mm_attr.attributes.trust.policy import Policy, tally
from mm_attr.metrics.tables import describe_scores, markdown_table, percent
from mm_attr.schema.product import Product, only_photo

CATEGORIES = {"masterCategory", "subCategory", "articleType"}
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
def foreign(implicitave: Path, kaggle: Path, model: Path) -> None:
    """How many home goods get a category, alone and among three times as many clothes.

    Their titles are also rewritten in the corpus's manner, with one of its brands and colours.
    """
    folder, generator = implicitave / "evaluation_data", random.Random(0)
    goods = read_titles(folder / "texts" / "Home_annotated_final.tsv").sample(400, random_state=0)
    clothes = load_kaggle(kaggle)["test"].select(range(1200)).to_list()
    predictor, rows = AttributePredictor.from_pretrained(model), []
    photos = [str(folder / "images" / name) for name in goods["images"]]
    disguised = [
        f"{like['text'].split()[0]} {like['labels']['baseColour']} {kind.split()[-1]}"
        for like, kind in zip(generator.sample(clothes, len(goods)), goods["category"], strict=True)
    ]
    for case, titles, inputs in (
        ("Own title and photo", list(goods["title"]), "both"),
        ("Its brands and colours, and photo", disguised, "both"),
        ("Its brands and colours", disguised, "text"),
        ("Photo alone", disguised, "image"),
    ):
        run, policy = PredictionRun.start(predictor, inputs), Policy(predictor.calibration, 0.95)
        products = [
            Product(text=t, photos=[photo]) for t, photo in zip(titles, photos, strict=True)
        ]
        products += [
            Product(text=each["text"] or "", photos=only_photo(each["image"])) for each in clothes
        ]
        found = list(run.predict(products, len(products)))
        shares = (
            fmean(bool(CATEGORIES & each.decide(p).sure.keys()) for p in found[: len(goods)])
            for each in (policy, Policy(predictor.calibration, 0.95, tally(found)))
        )
        rows.append([case, *map(percent, shares)])
    print(markdown_table(["Home goods", "One at a time %", "In a file of clothes %"], rows))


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
