"""Where a prediction's time goes, on one thread: for one product, and in batches.

python benchmarks/stages.py KAGGLE_FOLDER model model-int8
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import typer
from timing import seconds, timed

from mm_attr import AttributePredictor, load_kaggle
from mm_attr.metrics.tables import markdown_table

STAGES = {
    "load_photo": "Photo",
    "photo_features": "Backbone",
    "first_step": "Encoder and first step",
    "next_step": "Later steps",
}


def watch(predictor: AttributePredictor) -> Counter[str]:
    """Return a counter that gathers the seconds of each stage."""
    spent: Counter[str] = Counter()

    def watched(name: str, run: Callable[..., Any]) -> Callable[..., Any]:
        def stage(*arguments: Any) -> Any:
            result, taken = timed(lambda: run(*arguments))
            spent[name] += taken
            return result

        return stage

    for name in STAGES:
        owner = predictor.processor if name == "load_photo" else predictor.backend
        setattr(owner, name, watched(name, getattr(owner, name)))
    return spent


def profile(model: Path, products: list[dict[str, Any]], batch_size: int) -> list[object]:
    predictor = AttributePredictor.from_pretrained(model)
    list(predictor.predict_many(products[: 2 * batch_size], batch_size))  # warms the kernels
    spent = watch(predictor)
    total = seconds(lambda: list(predictor.predict_many(products, batch_size)))
    parts = [*(spent[name] for name in STAGES), total - spent.total(), total]
    return [predictor.backend.name, batch_size, *(f"{1e3 * s / len(products):.2f}" for s in parts)]


def main(kaggle: Path, models: list[Path]) -> None:
    torch.set_num_threads(1)
    products = [{"title": p["text"], "image": p["image"]} for p in load_kaggle(kaggle)["test"]]
    rows = [
        profile(model, products[:count], batch_size)
        for batch_size, count in ((1, 200), (128, 2048))
        for model in models
    ]
    print(markdown_table(["ms a product", "Batch", *STAGES.values(), "The rest", "In all"], rows))


if __name__ == "__main__":
    typer.run(main)
