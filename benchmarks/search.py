"""Search against its peers: SigLIP, tomotopy's LDA and exact nearest neighbours.

python benchmarks/search.py siglip KAGGLE_FOLDER search
python benchmarks/search.py galleries kaggle.zip search
python benchmarks/search.py sampler hm/articles.csv
python benchmarks/search.py million kaggle.zip search
"""

import tempfile
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandas as pd
import torch
import typer
from datasets import DatasetDict
from PIL import Image
from scipy import sparse
from timing import empty_feature_cache, seconds, timed
from transformers import AutoModel, AutoProcessor

from mm_attr import Layout, evaluate_search, load_kaggle
from mm_attr.catalogue.splits import shuffled
from mm_attr.encoders.hardware import has_native_bf16
from mm_attr.metrics.retrieval import score_photos
from mm_attr.metrics.tables import markdown_table, percent
from mm_attr.schema.problems import Problems
from mm_attr.schema.values import fold
from mm_attr.search import SearchIndex, SearchModel
from mm_attr.search.index.vectors import VectorStore
from mm_attr.search.modeling import bilda
from mm_attr.search.processing.vocabulary import words_and_pairs
from mm_attr.search.training.pairs import GALLERY, open_pairs, read_photos
from mm_attr.search.training.scoring import gallery_of

SIGLIP = "google/siglip-base-patch16-224"
app = typer.Typer(help=__doc__, rich_markup_mode=None)


@app.command()
@torch.no_grad()
def siglip(kaggle: Path, model: Path) -> None:
    """Index Kaggle's test gallery, from an empty cache, and with SigLIP as transformers runs it."""
    test = open_pairs(kaggle, Layout(corpus="kaggle")).parts["test"]
    products = [p for p in gallery_of(test, Layout(), GALLERY) if Path(p["image"]).exists()]
    texts, ours = [product["text"] for product in products], SearchModel.from_pretrained(model)
    with tempfile.TemporaryDirectory() as folder, empty_feature_cache():
        our_seconds = seconds(lambda: SearchIndex.create(f"{folder}/index", ours).add(products))
    our_scores = ours.embed_texts(texts) @ ours.embed_photos([p["image"] for p in products]).T

    dtype = torch.bfloat16 if has_native_bf16() else torch.float32
    peer, processor = (
        AutoModel.from_pretrained(SIGLIP, dtype=dtype),
        AutoProcessor.from_pretrained(SIGLIP),
    )
    batches = [products[start : start + 16] for start in range(0, len(products), 16)]

    def photo_vectors(batch: list[dict[str, str]]) -> torch.Tensor:
        photos = [Image.open(product["image"]).convert("RGB") for product in batch]
        return peer.get_image_features(
            **processor(images=photos, return_tensors="pt").to(dtype)
        ).pooler_output

    def text_vectors(batch: list[dict[str, str]]) -> torch.Tensor:
        lowered = [product["text"].lower() for product in batch]
        inputs = processor(text=lowered, padding="max_length", max_length=64, return_tensors="pt")
        return peer.get_text_features(**inputs).pooler_output

    photos, peer_seconds = timed(lambda: torch.cat(list(map(photo_vectors, batches))).float())
    peer_scores = (
        torch.cat(list(map(text_vectors, batches))).float()
        @ torch.nn.functional.normalize(photos).T
    )
    folded, rows = np.array(list(map(fold, texts))), []
    for name, scores, taken in (
        ("mm_attr", our_scores, our_seconds),
        (f"SigLIP, {dtype}", peer_scores, peer_seconds),
    ):
        recall = score_photos(scores.numpy(), folded[:, None] == folded)["photo_recall"]
        rows.append(
            [name, percent(recall["1"]), percent(recall["10"]), f"{len(texts) / taken:,.1f}"]
        )
    print(
        markdown_table(
            [f"{len(texts)} products", "Recall@1", "Recall@10", "Indexed a second"], rows
        )
    )


@app.command()
def galleries(kaggle: Path, model: Path) -> None:
    """Recall@1 in each of five galleries that together hold Kaggle's whole test split."""
    splits, loaded = load_kaggle(kaggle), SearchModel.from_pretrained(model)
    parts = np.array_split(shuffled(range(len(splits["test"]))), 5)
    sources = (DatasetDict(splits | {"test": splits["test"].select(rows)}) for rows in parts)
    recalls = [evaluate_search(source, loaded)["photo_recall"]["1"] for source in sources]
    print(f"{', '.join(map(percent, recalls))}: a mean of {percent(fmean(recalls))}")


@app.command()
def sampler(articles: Path, sweeps: int = 50) -> None:
    """Gibbs sampling on one thread, with H&M's names and descriptions as the two languages."""
    import tomotopy

    table = pd.read_csv(articles, dtype=str, keep_default_na=False)
    texts = [table[column].tolist() for column in ("detail_desc", "prod_name")]
    corpora = [words_and_pairs(each).bags(each) for each in texts]
    joined = sparse.hstack(corpora, "csr")
    tokens, rows = joined.sum(), []
    for topics in (32, 96, 256):
        ours = bilda.GibbsSampler(corpora, topics, seed=0)
        peer = tomotopy.LDAModel(k=topics, alpha=bilda.ALPHA, eta=bilda.BETA, seed=0)
        peer.optim_interval = 0
        for row in map(joined.__getitem__, range(joined.shape[0])):
            peer.add_doc(list(map(str, np.repeat(row.coords[0], row.data.astype(int)))))
        ours.sweep()  # numba compiles
        peer.train(1, workers=1)
        runs = (lambda o=ours: o.run(sweeps), lambda p=peer: p.train(sweeps, workers=1))
        rows.append([topics, *(f"{tokens * sweeps / seconds(run) / 1e6:.1f}" for run in runs)])
    print(
        f"{tokens:,.0f} tokens, {sweeps} sweeps, tomotopy {tomotopy.__version__} ({tomotopy.isa})\n"
    )
    print(markdown_table(["Topics", "mm_attr, million tokens a second", "tomotopy"], rows))


@app.command()
def million(
    kaggle: Path, model: Path, size: int = 1_000_000, queries: int = 200, split: str = "test"
) -> None:
    """Clustered against exact search. The queries are titles that the model did not train on.

    Each vector is a training photo's, moved up to half way to another's, plus a little noise.
    """
    splits, loaded = load_kaggle(kaggle), SearchModel.from_pretrained(model)
    blocks = read_photos(loaded, splits["train"], Problems(quiet=True))[1].split(4096)
    real = torch.cat([loaded.method.embed_photos(block) for block in blocks])
    torch.manual_seed(0)
    first, second = torch.randint(len(real), (2, size))
    made = real[first].lerp(real[second], torch.rand(size, 1) / 2)
    made[:, :-1] = torch.nn.functional.normalize(
        made[:, :-1] + 0.01 * torch.randn(size, real.shape[1] - 1)
    )
    texts = loaded.embed_texts(splits[split]["text"][:queries]).numpy()
    store = VectorStore()
    store.add(np.arange(size), made.numpy())

    def run() -> tuple[list[set[int]], float]:
        results, seconds = zip(
            *(timed(lambda t=t: store.search(t, 10)) for t in texts), strict=True
        )
        return [{id_ for id_, _ in found} for found in results], 1000 * median(seconds)

    exact, exact_ms = run()
    building = seconds(store.settle)
    found, ms = run()
    recall = fmean(len(a & b) / 10 for a, b in zip(exact, found, strict=True))
    print(f"Exact: {exact_ms:.1f} ms. {store.clusters} clusters, in {building:.0f} s: {ms:.2f} ms.")
    print(f"{exact_ms / ms:.1f} times as fast, with a recall@10 of {recall:.3f}.")


if __name__ == "__main__":
    app()
