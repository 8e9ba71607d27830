"""The paper's full-size model, against plain decoding and against the machine's limit.

python benchmarks/paper_speed.py KAGGLE_FOLDER

The weights are untrained, which changes no arithmetic: every chain has the same length.
"""

import time
from collections.abc import Callable
from pathlib import Path

import torch
import typer
from torch.utils.flop_counter import FlopCounterMode

from mm_attr import AttributePredictor, Recipe, load_kaggle
from mm_attr.data.schema_inference import infer_schema
from mm_attr.training.assembly import assemble


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def matrix_rate(size: int = 2048) -> float:
    """The best float32 operations a second of PyTorch's two ways to multiply matrices."""
    matrix = torch.rand(size, size)
    image = matrix.view(1, size, 1, size).permute(0, 3, 1, 2)
    ways = [lambda: matrix @ matrix, lambda: torch.conv2d(image, matrix[..., None, None])]
    return 2 * size**3 / min(seconds(way) for way in ways for _ in range(6))


@torch.no_grad()
def main(kaggle: Path, products: int = 256, plain_products: int = 6) -> None:
    splits = load_kaggle(kaggle)
    model, processor = assemble(infer_schema(splits["train"]), splits["train"], [], Recipe("paper"))
    predictor = AttributePredictor(model, processor)
    found = (p for p in splits["test"] if Path(p["image"]).exists())
    rows = [{"title": p["text"], "image": p["image"]} for p in found][:products]

    def plain() -> None:
        for row in rows[:plain_products]:
            model.generate(**processor(text=row["title"], images=row["image"]), use_cache=False)

    with FlopCounterMode(display=False) as counter:
        inputs = processor(
            text=[r["title"] for r in rows[:16]], images=[r["image"] for r in rows[:16]]
        )
        predictor.backend.search(inputs, processor.encode_known([{}] * 16))
    operations, peak = counter.get_total_flops() / 16, matrix_rate()
    slow = plain_products / seconds(plain)
    rate = len(rows) / seconds(lambda: list(predictor.predict_many(rows)))
    print(f"Plain decoding, batch 1 and no cache: {slow:.2f} products a second")
    print(f"predict_many: {rate:.1f} products a second, {rate / slow:.1f} times as many")
    print(f"Limit: {peak / 1e9:.0f} GFLOP/s over {operations / 1e9:.2f} GFLOP a product")
    print(
        f"That is {peak / operations:.1f} a second, and it reaches {rate * operations / peak:.0%}"
    )


if __name__ == "__main__":
    typer.run(main)
