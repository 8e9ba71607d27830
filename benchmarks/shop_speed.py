"""How long a small shop waits. Run nothing else meanwhile.

python benchmarks/shop_speed.py fill hm/articles.csv [--older CHECKOUT]
python benchmarks/shop_speed.py photos hm/articles.csv
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
import typer
from few_labels import HM, one_article_each
from PIL import Image, ImageOps
from transformers import AutoModel

from mm_attr import Layout, train
from mm_attr.attributes.predicting.reader import Reader
from mm_attr.attributes.predicting.workers import run_batches
from mm_attr.attributes.training.matcher.learner import READ_TOGETHER
from mm_attr.attributes.training.matcher.pretrained import PHOTO_ENCODER
from mm_attr.catalogue.streams import in_chunks
from mm_attr.encoders.pixels import FULL_SIZE, stack_photos
from mm_attr.encoders.towers import load_tower
from mm_attr.metrics.tables import markdown_table
from mm_attr.schema.product import Product

LABELLED, BLANK, PHOTOS = 300, 600, 256
ROLES = {"id": "article_id", "title": "prod_name", "description": "detail_desc"}

app = typer.Typer()


def timed(arguments: list[object], **environment: object) -> list[str]:
    """Return a whole command's seconds and peak gigabytes."""
    command = [sys.executable, "-m", "mm_attr", *map(str, arguments)]
    start, variables = time.perf_counter(), {n: str(value) for n, value in environment.items()}
    process = subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return [f"{time.perf_counter() - start:.1f}", f"{usage.ru_maxrss / 1e6:.1f}"]


@app.command()
def fill(articles: Path, older: Path | None = None, blank: int = BLANK) -> None:
    """300 labelled products and some blank ones. `--older` is another checkout to time."""
    table = pd.DataFrame(one_article_each(articles)[: LABELLED + blank])
    table.loc[LABELLED:, HM] = ""
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        table.to_csv(shop := folder / "shop.csv", index=False)
        options = [f"--{role}={column}" for role, column in ROLES.items()]
        command = ["fill", shop, *options, "--attributes", ",".join(HM)]
        command += ["--image-root", articles.parent, "--out"]
        for run in ("Empty cache", "Cached vectors"):
            cache = {"HF_ASSETS_CACHE": folder / "cache"}
            rows.append([run, *timed([*command, folder / "new.csv"], **cache)])
        size = sum(file.stat().st_size for file in (folder / "new.model").rglob("*"))
        if older:
            settings = {"HF_ASSETS_CACHE": folder / "older", "PYTHONPATH": older / "src"}
            rows.append(["Older, empty cache", *timed([*command, folder / "old.csv"], **settings)])
        layout = Layout(HM, **ROLES, image_root=articles.parent)
        for _ in range(2):  # the first fills this process's own cache
            start = time.perf_counter()
            train(shop, folder / "model", layout)
        rows.append(["train() from cached vectors", f"{time.perf_counter() - start:.1f}", ""])
    print(markdown_table(["Run", "Seconds", "Peak GB"], rows), f"\n\nModel: {size / 1e6:.0f} MB")


@app.command()
@torch.no_grad()
def photos(articles: Path) -> None:
    """Photos a second from their files, against SigLIP as transformers runs it."""
    files = [articles.parent / row["image"] for row in one_article_each(articles)[:PHOTOS]]
    rates = {}
    for dtype in (torch.float32, torch.bfloat16):
        plain = AutoModel.from_pretrained(PHOTO_ENCODER, dtype=dtype)
        start = time.perf_counter()
        for batch in in_chunks(files[: PHOTOS // 2], READ_TOGETHER):
            padded = [ImageOps.pad(Image.open(f).convert("RGB"), FULL_SIZE) for f in batch]
            plain.get_image_features((2 * stack_photos(padded, FULL_SIZE) - 1).to(dtype))
        rates[f"Plain SigLIP, {dtype}"] = PHOTOS // 2 / (time.perf_counter() - start)
    tower = load_tower(PHOTO_ENCODER).photo_half()
    reader, start = Reader(None, tower, FULL_SIZE, torch.device("cpu"), False), time.perf_counter()
    list(run_batches(reader.read, in_chunks((Product(photos=[f]) for f in files), READ_TOGETHER)))
    rates["mm_attr"] = PHOTOS / (time.perf_counter() - start)
    print(
        markdown_table(["Encoder", "Photos a second"], [[n, f"{r:.1f}"] for n, r in rates.items()])
    )


if __name__ == "__main__":
    app()
