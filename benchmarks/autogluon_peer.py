"""AutoGluon MultiModal's rate for one attribute. It runs in a virtual environment of its own.

python benchmarks/autogluon_peer.py products.csv FOLDER

The CSV file has `title`, `image` and `label`. A model is trained briefly into FOLDER if it has
none, as the rate does not depend on how well it has learnt. The last line printed is JSON.
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

import pandas as pd
from autogluon.multimodal import MultiModalPredictor

SETTINGS = {
    "model.hf_text.checkpoint_name": "sentence-transformers/all-MiniLM-L6-v2",
    "env.precision": 32,
    "env.num_workers": 0,
    "env.num_workers_inference": 0,
    "optim.max_epochs": 1,
    "optim.top_k": 1,
}
TRAINING_ROWS, SINGLE_PRODUCTS = 200, 50


def main(file: str, folder: str) -> None:
    table = pd.read_csv(file, usecols=["title", "image", "label"], keep_default_na=False)
    if not Path(folder, "model.ckpt").exists():
        MultiModalPredictor("label", "multiclass", presets="medium_quality", path=folder).fit(
            table[:TRAINING_ROWS],
            hyperparameters=SETTINGS,
            column_types={"title": "text", "image": "image_path"},
        )
    predictor, products = MultiModalPredictor.load(folder), table[["title", "image"]]

    def seconds(rows: pd.DataFrame, realtime: bool) -> float:
        start = time.perf_counter()
        predictor.predict_proba(rows, realtime=realtime)
        return time.perf_counter() - start

    one = median(seconds(products[n : n + 1], True) for n in range(SINGLE_PRODUCTS))
    print(json.dumps({"seconds_for_one": one, "rate": len(table) / seconds(products, False)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
