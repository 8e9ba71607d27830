"""How much work the review page is, and how quickly it answers.

python benchmarks/review.py hm hm/articles.csv [--plot docs/review.png]
python benchmarks/review.py shopify TAXONOMY.zip EXPORT.csv...
python benchmarks/review.py latency kaggle/styles.csv

Settings were chosen on the H&M products of `--first 1800`.
"""

import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles
from typing import Any
from unittest.mock import patch

import httpx
import numpy as np
import typer
from fastapi.testclient import TestClient
from few_labels import (
    CATEGORY,
    HM,
    KAGGLE,
    Row,
    filled,
    one_article_each,
    read,
    read_shop,
    shuffled,
)
from matplotlib.figure import Figure
from reviewer import Page, Reviewer
from timing import timed

from mm_attr import Layout, ReviewSession
from mm_attr.metrics.chains import choice_is_right
from mm_attr.metrics.tables import markdown_table, percent
from mm_attr.review.asking import SCREEN, Asker
from mm_attr.review.board import State
from mm_attr.serving.app import create_app

PRODUCTS, QUEUE, TIMED_SCREENS, MANY_SURE = 600, 100_000, 200, 50
COLUMNS = ["Cells", "Actions", "Screens", "Became sure", "Of those right %", "All right %"]
COLUMNS += ["Sure cells right, at worst %", "Median s to learn"]

Curve = list[tuple[int, int]]
app = typer.Typer()


def simulate(
    review: Path, truth: dict[str, Row], id_: str, layout: Layout, inputs: str = "both"
) -> tuple[list[Any], Curve]:
    """Return a row of the table, and the cells that were settled rightly after each screen."""
    session = ReviewSession(review, layout=layout, inputs=inputs)
    board, path = session.board, session.run.predictor.schema.path_name
    rows = dict(zip(session.opened.keys, (truth[p.id] for p in board.products), strict=True))
    curve, sure, on_the_way = [(0, 0)], [], []

    def note() -> None:
        decided = {(a.product.id, a.attribute) for a in session.record.answers()}
        sure[:] = [
            choice_is_right(value, [rows[key][name]], name == path)
            for key, name, value, _ in session.record.settled()
        ]
        curve.append((reviewer.actions, len(decided) + sum(sure)))
        on_the_way.extend([np.mean(sure)] if len(sure) >= MANY_SURE else [])

    with TestClient(create_app(None, None, review, layout, inputs=inputs), "http://localhost") as c:
        (reviewer := Reviewer(c, lambda key, name: rows[key][name])).work(note)
    note()
    right = [
        row[name] == truth[row[id_]][name]
        for row in read(review.with_name("out.reviewed.csv"))
        for name in board.names
    ]
    figures = [len(right), reviewer.actions, len(reviewer.waits), len(sure)]
    shares = [percent(np.mean(each)) if each else "" for each in (sure, right)]
    lowest = percent(min(on_the_way)) if on_the_way else ""
    return [*figures, *shares, lowest, f"{median(reviewer.waits):.1f}"], curve


def one_at_a_time(review: Path, truth: dict[str, Row], layout: Layout) -> Curve:
    """A page with one cell and no learning: a key for one of four choices, or else typing."""
    board, curve = ReviewSession(review, layout=layout).board, [(0, 0)]
    for cell in board.cells_in(State.OPEN):
        right = truth[board.products[cell[0]].id][board.names[cell[1]]]
        is_offered = right in dict(board.options(cell)[:4])
        curve.append((curve[-1][0] + (1 if is_offered else 4), len(curve)))
    return curve


def _at_random(asker: Asker, mask: Any, view: Any) -> list[tuple[int, int]]:
    cells = np.random.default_rng(mask.sum()).permutation(np.argwhere(mask))[:SCREEN]
    return sorted(map(tuple, cells.tolist()), key=lambda c: (c[1], asker.board.value(c)))


@app.command()
def hm(articles: Path, first: int = 0, plot: Path | None = None) -> None:
    """From no labels and `--values`. With `plot`, the two other ways of asking are run too."""
    rows = one_article_each(articles)[first:][:PRODUCTS]
    values = sorted({(name, row[name]) for row in read(articles) for name in HM})
    roles = {"id": "article_id", "title": "prod_name", "description": "detail_desc"}
    kept = [*roles.values(), "image"]
    blank = [{name: row[name] for name in kept} | dict.fromkeys(HM, "") for row in rows]
    truth, table, curves = {row["article_id"]: row for row in rows}, [], {}
    served = Layout(image_root=articles.parent)
    for name in ["The workbench", "Cells in random order"][: 2 if plot else 1]:
        with ExitStack() as stack:
            layout = Layout(HM, **roles, image_root=articles.parent)
            review = stack.enter_context(filled(blank, layout, "both", values))
            if table:
                curves["One cell at a time, with no learning"] = one_at_a_time(
                    review, truth, served
                )
                stack.enter_context(patch.object(Asker, "_wanted", _at_random))
            figures, curves[name] = simulate(review, truth, "article_id", served)
            table.append([name, *figures])
    print(markdown_table(["", *COLUMNS], table))
    print({name: curve[-1] for name, curve in curves.items()})
    if plot:
        axes = Figure(figsize=(6.4, 3.6), layout="tight").subplots()
        for name, curve in curves.items():
            axes.plot(*zip(*curve, strict=True), label=name)
        axes.set(xlabel="Clicks and keys", ylabel="Cells settled and right", xlim=0, ylim=0)
        axes.legend(loc="lower right")
        axes.figure.savefig(plot, dpi=100)


@app.command()
def shopify(taxonomy: Path, exports: list[Path]) -> None:
    """The products that have a category, with all of those hidden, from the text alone."""
    table = []
    for export in exports:
        rows = [r for r in read_shop(export) if r[CATEGORY] not in ("", "Uncategorized")]
        blank = [row | {CATEGORY: ""} for row in rows]
        with filled(blank, Layout(path=CATEGORY, taxonomy=taxonomy), "text") as review:
            truth = {row["Handle"]: row for row in rows}
            table.append([export.stem, *simulate(review, truth, "Handle", Layout(), "text")[0]])
    print(markdown_table(["", *COLUMNS], table))


@app.command()
def latency(styles: Path, pause: float = 0.5) -> None:
    """Time `mm-attr serve` from a decision to the next screen, with 100,000 cells to ask about."""
    rows = shuffled(read(styles))[: QUEUE // len(KAGGLE) + 1]
    values = sorted({(name, row[name]) for row in rows for name in KAGGLE if row[name] != ""})
    blank = [
        {"id": r["id"], "title": r["productDisplayName"]} | dict.fromkeys(KAGGLE, "") for r in rows
    ]
    with filled(blank, Layout(KAGGLE), "text", values) as review, ExitStack() as stack:
        command = [sys.executable, "-m", "mm_attr", "serve", "--port=0", f"--review={review}"]
        start, server = time.perf_counter(), subprocess.Popen(command, stderr=subprocess.PIPE)
        stack.callback(server.kill)
        found = (re.search(rb"Serving on (\S+)", line) for line in server.stderr)
        client = httpx.Client(base_url=next(filter(None, found))[1].decode(), timeout=60)
        print(f"Serving after {time.perf_counter() - start:.0f} s.")
        page, times, learning = Page(client.post("/page/review/show", json={}).text), [], 0
        for _ in range(TIMED_SCREENS):
            said = [
                {name: cell[name] for name in ("key", "attribute", "value")} | {"kind": "decided"}
                for cell in page.cells
            ]
            time.sleep(pause)
            learning += Page(client.post("/page/review/progress").text).is_learning
            response, seconds = timed(
                lambda said=said: client.post("/page/review/decide", json={"said": said})
            )
            page = Page(response.raise_for_status().text)
            times.append(1000 * seconds)
    row = [learning, *(round(x) for x in (median(times), quantiles(times, n=20)[-1], max(times)))]
    header = [f"Of {TIMED_SCREENS} screens, while learning", "Median ms", "95th", "Longest"]
    print(markdown_table(header, [row]))


if __name__ == "__main__":
    app()
