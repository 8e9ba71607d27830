"""Scores on the Kaggle test products whose titles never occur in training.

python benchmarks/unshared_titles.py kaggle.zip --model model --search search
"""

from pathlib import Path

import typer

from mm_attr import evaluate, evaluate_search, load_kaggle
from mm_attr.metrics.retrieval import describe_retrieval
from mm_attr.metrics.tables import describe_scores
from mm_attr.schema.values import fold


def main(kaggle: Path, model: Path | None = None, search: Path | None = None) -> None:
    splits = load_kaggle(kaggle)
    seen = set(map(fold, splits["train"]["text"][:]))
    splits["test"] = splits["test"].filter(
        lambda text: fold(text) not in seen, input_columns="text"
    )
    if model:
        print(describe_scores(evaluate(splits, model)), end="\n\n")
    if search:
        print(describe_retrieval(evaluate_search(splits, search)))


if __name__ == "__main__":
    typer.run(main)
