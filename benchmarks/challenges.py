"""Two published challenges, through `fill` with default settings.

python benchmarks/challenges.py mwpd MWPD_FOLDER [--split validation]
python benchmarks/challenges.py implicitave IMPLICITAVE_FOLDER
"""

import json
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
import typer
from few_labels import review
from sklearn.metrics import f1_score

from mm_attr import Layout
from mm_attr.metrics.tables import markdown_table, percent
from mm_attr.schema.values import PATH_SEPARATOR, split_path

LEVELS = ["lvl1", "lvl2", "lvl3"]
OPTION_FILES = {"Food": "options_Food.json", "Home": "options_Home.json"}
CLOTHING_OPTIONS = "options_Clothing_Shoes_and_Jewelry.json"

app = typer.Typer()


def guesses(labelled: pd.DataFrame, hidden: pd.DataFrame, name: str, **options: Any) -> list[str]:
    """Return the best value for each hidden row, written or not."""
    table = pd.concat([hidden.assign(**{name: ""}), labelled], ignore_index=True).fillna("")
    lines = review(table.assign(id=table.index).to_dict("records"), **options)
    found = {int(line["id"]): line["value"] for line in lines}
    return [found[row] for row in range(len(hidden))]


@app.command()
def mwpd(folder: Path, split: str = "test") -> None:
    """Weighted F1, averaged over the three levels."""
    training, test = (
        pd.read_json(folder / f"{name}.jsonl", lines=True, dtype=False) for name in ("train", split)
    )
    columns = ["Name", "CategoryText", "Description", "path"]
    for part in (training, test):
        part["path"] = part[LEVELS].agg(PATH_SEPARATOR.join, axis=1)
    layout = Layout(path="path", title="Name", text=["CategoryText"])
    paths = guesses(training[columns], test[columns], "path", layout=layout, inputs="text")
    levels = pd.DataFrame(map(split_path, paths), columns=LEVELS).fillna("")
    scores = [f1_score(test[n], levels[n], average="weighted", zero_division=0) for n in LEVELS]
    print(markdown_table([*LEVELS, "Mean"], [[f"{100 * x:.2f}" for x in [*scores, fmean(scores)]]]))


def read_titles(file: Path) -> pd.DataFrame:
    table = pd.read_csv(file, sep="\t", dtype=str, keep_default_na=False)
    return table.assign(title=table["texts"].str.removeprefix("[Title] "))


@app.command()
def implicitave(folder: Path) -> None:
    """One catalogue for each attribute: its training titles, then test titles with photos."""
    evaluation, right = folder / "evaluation_data", {}
    for file in sorted(evaluation.glob("texts/*.tsv")):
        domain = file.stem.removesuffix("_annotated_final")
        options = json.loads((evaluation / OPTION_FILES.get(domain, CLOTHING_OPTIONS)).read_text())
        training = read_titles(folder / "training_data" / "texts" / domain / "train.tsv")
        for name, test in read_titles(file).groupby("attribute_names"):
            own = training[training["attribute_names"] == name]
            found = guesses(
                pd.DataFrame({"title": own["title"], name: own["attribute_values"]}),
                pd.DataFrame({"title": test["title"], "image": test["images"]}),
                name,
                layout=Layout([name], image_root=evaluation / "images"),
                values=[(name, value) for value in options[name]],
            )
            right.setdefault(domain, []).extend(test["attribute_values"] == found)
    right["All"] = [each for domain in right.values() for each in domain]
    rows = [[domain, len(each), percent(fmean(each))] for domain, each in right.items()]
    print(markdown_table(["Domain", "Products", "Accuracy %"], rows))


if __name__ == "__main__":
    app()
