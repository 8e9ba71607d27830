"""Five H&M attributes on unseen product codes: mm_attr's defaults against an MLP.

python benchmarks/hm.py hm/articles.csv
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
import typer
from datasets import Dataset
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torchvision.transforms.functional import normalize, to_tensor

from mm_attr import AttributePredictor, Layout, Recipe, train
from mm_attr.metrics.chains import wilson_interval
from mm_attr.metrics.tables import markdown_table, percent

ATTRIBUTES = [
    *("index_group_name", "product_group_name", "product_type_name"),
    *("perceived_colour_master_name", "graphical_appearance_name"),
]
FOLDS, MLP_EPOCHS = 5, 20


@torch.no_grad()
def pooled_stages(photos: pd.Series) -> np.ndarray:
    network = timm.create_model(
        "mobilenetv3_large_100.ra_in1k", True, features_only=True, out_indices=(1, 2, 3, 4)
    ).eval()
    vectors = []
    for batch in np.array_split(photos.to_numpy(), len(photos) // 16):
        resized = (Image.open(photo).convert("RGB").resize((128, 192)) for photo in batch)
        pixels = torch.stack([to_tensor(photo) for photo in resized])
        stages = network(normalize(pixels, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
        vectors.append(torch.cat([stage.mean(dim=(2, 3)) for stage in stages], dim=1))
    return torch.cat(vectors).numpy()


def mlp(training: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    """One hidden layer on TF-IDF and the means of four MobileNetV3 stages."""
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True).fit(training["text"])
    photos = [pooled_stages(part["image"]) for part in (training, test)]
    scaler = StandardScaler().fit(photos[0])

    def features(part: pd.DataFrame, pooled: np.ndarray) -> Tensor:
        blocks = [5 * words.transform(part["text"]).toarray(), scaler.transform(pooled) / 3]
        return torch.from_numpy(np.hstack(blocks)).float()

    inputs, queries = map(features, (training, test), photos, strict=True)
    codes, classes = zip(*(pd.factorize(training[name]) for name in ATTRIBUTES), strict=True)
    labels, sizes = torch.from_numpy(np.stack(codes)), list(map(len, classes))
    torch.manual_seed(seed)
    hidden = [nn.Dropout(0.2), nn.Linear(inputs.shape[1], 512), nn.GELU(), nn.Dropout(0.3)]
    network = nn.Sequential(*hidden, nn.Linear(512, sum(sizes)))
    batches = [b for _ in range(MLP_EPOCHS) for b in torch.randperm(len(inputs)).split(128)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=len(batches))
    for batch in batches:
        logits = network(inputs[batch]).split(sizes, dim=1)
        sum(map(nn.functional.cross_entropy, logits, labels[:, batch], strict=True)).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    best = [logits.argmax(dim=1).numpy() for logits in network.eval()(queries).split(sizes, dim=1)]
    return np.stack([values[chosen] for values, chosen in zip(classes, best, strict=True)], axis=1)


def ours(training: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    layout = Layout(
        ATTRIBUTES, title="prod_name", description="detail_desc", group_by="product_code"
    )
    with tempfile.TemporaryDirectory() as model:
        train(Dataset.from_pandas(training), model, layout, Recipe(seed=seed))
        predictor = AttributePredictor.from_pretrained(model)
    products = ({"title": row.text, "image": row.image} for row in test.itertuples())
    return np.array([list(p.values.values()) for p in predictor.predict_many(products)])


def main(articles: Path, fold: int = 0, seed: int = 0) -> None:
    table = pd.read_csv(articles, dtype=str, keep_default_na=False)
    table["image"] = [str(articles.absolute().parent / photo) for photo in table["image"]]
    table["text"] = table["prod_name"] + " | " + table["detail_desc"]
    splitter = GroupKFold(FOLDS, shuffle=True, random_state=0)
    parts = list(splitter.split(table, groups=table["product_code"]))[fold]
    training, test = (table.iloc[rows].reset_index(drop=True) for rows in parts)
    rows = []
    for name, system in (("MLP", mlp), ("mm_attr", ours)):
        right = system(training, test, seed) == test[ATTRIBUTES].to_numpy()
        chain = right.all(axis=1).mean()
        interval = " to ".join(map(percent, wilson_interval(chain, len(test))))
        rows.append([name, percent(chain), interval, *map(percent, right.mean(axis=0))])
    print(f"{len(training):,} training and {len(test):,} test articles\n")
    print(markdown_table(["System", "Full chain %", "95% interval", *ATTRIBUTES], rows))


if __name__ == "__main__":
    typer.run(main)
