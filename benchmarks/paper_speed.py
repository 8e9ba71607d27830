"""The paper's full-size model, against plain decoding and against the machine's limit.

python benchmarks/paper_speed.py KAGGLE_FOLDER

The weights are untrained, which changes no arithmetic: every chain has the same length.
"""

from pathlib import Path

import torch
import typer
from timing import seconds
from torch.utils.flop_counter import FlopCounterMode

from mm_attr import AttributePredictor, Recipe, load_kaggle
from mm_attr.attributes.modeling import kernels
from mm_attr.attributes.training.assembly import assemble
from mm_attr.attributes.training.schema_inference import infer_schema


def matrix_rate(size: int = 2048) -> float:
    """The best float32 operations a second of MKL and of oneDNN."""
    matrix = torch.rand(size, size)
    ways = [lambda: matrix @ matrix, lambda: kernels.linear(matrix, matrix, None)]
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

    # With gradients on, every product takes the usual route, which the counter knows.
    with torch.enable_grad(), FlopCounterMode(display=False) as counter:
        inputs = processor(
            text=[r["title"] for r in rows[:16]], images=[r["image"] for r in rows[:16]]
        )
        predictor.backend.search(inputs, processor.encode_known([{}] * 16))
    operations, peak = counter.get_total_flops() / 16, matrix_rate()
    slow = plain_products / seconds(plain)
    rate = len(rows) / seconds(lambda: list(predictor.predict_many(rows)))
    peak = max(peak, matrix_rate())  # a shared machine's speed drifts
    print(f"Plain decoding, batch 1 and no cache: {slow:.2f} products a second")
    print(f"predict_many: {rate:.1f} products a second, {rate / slow:.1f} times as many")
    print(f"Limit: {peak / 1e9:.0f} GFLOP/s over {operations / 1e9:.2f} GFLOP a product")
    print(
        f"That is {peak / operations:.1f} a second, and it reaches {rate * operations / peak:.0%}"
    )


if __name__ == "__main__":
    typer.run(main)
