"""Category paths from titles alone, in five folds: --preset fast against a linear model.

python benchmarks/paths.py products.csv --title Title --path Category [--group-by shop]
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from mm_attr import AttributePredictor, Layout, Recipe, train
from mm_attr.metrics.chains import wilson_interval
from mm_attr.metrics.tables import markdown_table, percent
from mm_attr.schema.values import PATH_SEPARATOR, split_path

FOLDS = 5


def linear(training: pd.DataFrame, titles: pd.Series, seed: int) -> list[str]:
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    model = make_pipeline(features, LinearSVC(random_state=seed))
    return list(model.fit(training["title"], training["path"]).predict(titles))


def ours(training: pd.DataFrame, titles: pd.Series, seed: int) -> list[str | None]:
    layout = Layout(path="path", group_by="group" if "group" in training else None)
    with tempfile.TemporaryDirectory() as folder:
        training.to_csv(table := Path(folder, "training.csv"), index=False)
        train(
            table, model := Path(folder, "model"), layout, Recipe("fast", inputs="text", seed=seed)
        )
        predictor = AttributePredictor.from_pretrained(model)
        return [p.values["path"] for p in predictor.predict_many({"title": t} for t in titles)]


def read(file: Path, title: str, path: str, group_by: str | None) -> pd.DataFrame:
    if file.suffix == ".jsonl":
        table = pd.read_json(file, lines=True, dtype=False)
    else:
        table = pd.read_csv(file, dtype=str, keep_default_na=False)
    names = {title: "title", path: "path"} | ({group_by: "group"} if group_by else {})
    table = table[list(names)].rename(columns=names)
    table["path"] = [PATH_SEPARATOR.join(split_path(cell)) for cell in table["path"]]
    return table[(table["title"] != "") & (table["path"] != "")].reset_index(drop=True)


def main(
    file: Path, title: str = "title", path: str = "path", group_by: str | None = None, seed: int = 0
) -> None:
    table = read(file, title, path, group_by)
    splitter = GroupKFold(FOLDS) if group_by else KFold(FOLDS, shuffle=True, random_state=0)
    folds = list(splitter.split(table, groups=table.get("group")))
    rows, right = [], []
    for name, system in (("LinearSVC", linear), ("mm_attr", ours)):
        predicted, start = np.empty(len(table), dtype=object), time.perf_counter()
        for training, test in folds:
            predicted[test] = system(table.iloc[training], table["title"].iloc[test], seed)
        right.append(predicted == table["path"].to_numpy())
        interval = " to ".join(map(percent, wilson_interval(right[-1].mean(), len(table))))
        seconds = f"{(time.perf_counter() - start) / FOLDS:.1f}"
        rows.append([name, percent(right[-1].mean()), interval, seconds])
    print(markdown_table(["System", "Whole path %", "95% interval", "Seconds a fold"], rows))
    print(
        f"\nOf {len(table):,} products, mm_attr alone has {(right[1] & ~right[0]).sum()} right, "
        f"and LinearSVC alone {(right[0] & ~right[1]).sum()}."
    )


if __name__ == "__main__":
    typer.run(main)
