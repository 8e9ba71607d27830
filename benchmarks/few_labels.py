"""What the default settings make of few labels or none. Each row is a mean of three draws.

python benchmarks/few_labels.py hm hm/articles.csv
python benchmarks/few_labels.py kaggle kaggle/styles.csv
python benchmarks/few_labels.py shopify TAXONOMY.zip EXPORT.csv...
python benchmarks/few_labels.py metafields TAXONOMY.zip EXPORT.csv...

Settings were chosen on other H&M and Kaggle products than these, and on the third of each shop
that `is_reported` leaves out.
"""

import csv
import random
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import pandas as pd
import typer

from mm_attr import Layout, Recipe, fill
from mm_attr.metrics.chains import choice_is_right
from mm_attr.metrics.tables import markdown_table, percent
from mm_attr.schema.values import path_nodes, set_members

HM = [
    *("index_group_name", "product_group_name", "product_type_name"),
    *("perceived_colour_master_name", "graphical_appearance_name"),
]
KAGGLE = ["gender", "masterCategory", "subCategory", "articleType", "baseColour", "usage"]
CATEGORY = "Product Category"
GOOGLE_CATEGORY = "Google Shopping / Google Product Category"
STANDARD = "(product.metafields.shopify."
TEST, DRAWS = 800, 3
COLUMNS = ["Cells right %", "Full chain %", "Written %", "Their precision %"]

Row = dict[str, str]
app = typer.Typer()


def read(file: Path) -> list[Row]:
    """Leave out the rows that an unquoted comma has shifted."""
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return [row for row in csv.DictReader(lines) if None not in row]


def shuffled(rows: Iterable[Row]) -> list[Row]:
    random.Random(0).shuffle(rows := list(rows))
    return rows


def one_article_each(articles: Path) -> list[Row]:
    return shuffled({row["product_code"]: row for row in shuffled(read(articles))}.values())


@contextmanager
def filled(
    rows: list[Row], layout: Layout, inputs: str = "both", values: Sequence[Sequence[str]] = ()
) -> Iterator[Path]:
    """Fill a catalogue with default settings, and yield its review file."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame(rows).to_csv(folder / "shop.csv", index=False)
        if values:
            layout = replace(layout, values=folder / "values.csv")
            pd.DataFrame(values, columns=["attribute", "value"]).to_csv(layout.values, index=False)
        recipe = Recipe(inputs=inputs)
        yield fill(folder / "shop.csv", None, folder / "out.csv", layout, recipe).review


def review(*arguments: Any, **options: Any) -> list[Row]:
    with filled(*arguments, **options) as file:
        return read(file)


def score(
    test: list[Row], labelled: list[Row], layout: Layout, values: Sequence[Sequence[str]]
) -> list[float]:
    """Return the share of right cells and chains, then the cells written and the right ones."""
    truth = {row[layout.id]: row for row in test}
    hidden = [row | dict.fromkeys(layout.attributes, "") for row in test]
    lines = pd.DataFrame(review([*labelled, *hidden], layout, values=values))
    lines = lines[lines["id"].isin(truth)]
    wanted = pd.Series(
        [truth[i][name] for i, name in lines[["id", "attribute"]].values], lines.index
    )
    lines = lines.assign(right=lines["value"] == wanted)[~wanted.isin(["", *layout.blanks])]
    right, written = lines["right"], lines["filled"] == "true"
    chains = right.groupby(lines["id"]).all()
    return [right.mean(), chains.mean(), written.mean(), (right & written).mean()]


def report(
    test: list[Row],
    pool: list[Row],
    every: list[Row],
    layout: Layout,
    counts: list[int],
    values: bool,
) -> None:
    pairs = {(name, row[name]) for row in every for name in layout.attributes}
    table = []
    for count in counts:
        listed = sorted(pairs) if values or not count else []
        samples = (random.Random(seed).sample(pool, count) for seed in range(DRAWS if count else 1))
        draws = [score(test, labelled, layout, listed) for labelled in samples]
        *shares, written, right = map(fmean, zip(*draws, strict=True))
        precision = percent(right / written) if written else ""
        table.append([count, bool(listed), *map(percent, [*shares, written]), precision])
    print(markdown_table(["Labelled", "--values", *COLUMNS], table))


@app.command()
def hm(
    articles: Path,
    labels: Annotated[list[int], typer.Option()] = (0, 100, 300),
    values: bool = False,
) -> None:
    """One article for each product code: 800 to fill, and the labelled ones from 1,000 others."""
    every, rows = read(articles), one_article_each(articles)
    roles = {"id": "article_id", "title": "prod_name", "description": "detail_desc"}
    layout = Layout(HM, **roles, image_root=articles.parent)
    report(rows[:TEST], rows[TEST : TEST + 1000], every, layout, labels, values)


@app.command()
def kaggle(
    styles: Path, labels: Annotated[list[int], typer.Option()] = (100,), values: bool = False
) -> None:
    """Six attributes: 800 products to fill, and the labelled ones from 300 others."""
    every = read(styles)
    rows = shuffled(row for row in every if (styles.parent / f"images/{row['id']}.jpg").exists())
    roles = {"id": "id", "title": "productDisplayName", "image": "images/{id}.jpg"}
    layout = Layout(KAGGLE, **roles, image_root=styles.parent, blanks=["NA"])
    report(rows[:TEST], rows[TEST : TEST + 300], every, layout, labels, values)


def is_reported(handle: str) -> bool:
    return zlib.crc32(handle.encode()) % 3 != 0


def read_shop(export: Path) -> list[Row]:
    """Google's category would give Shopify's away."""
    csv.field_size_limit(10**8)
    return [row | {GOOGLE_CATEGORY: ""} for row in read(export) if row["Title"]]


def score_shop(rows: list[Row], truth: Row, shown: Iterable[str], taxonomy: Path) -> list[float]:
    """Return the hidden categories' mean F1, and the numbers hidden, written and right."""
    given = {handle: truth[handle] for handle in shown}
    products = [row | {CATEGORY: given.get(row["Handle"], "")} for row in rows]
    lines = review(products, Layout(path=CATEGORY, taxonomy=taxonomy), "text")
    lines = [line for line in lines if line["id"] in truth and is_reported(line["id"])]
    pairs = [[set(path_nodes(x)) for x in (line["value"], truth[line["id"]])] for line in lines]
    written = [line for line in lines if line["filled"] == "true"]
    right = sum(choice_is_right(line["value"], [truth[line["id"]]], True) for line in written)
    f1 = fmean(2 * len(ours & theirs) / (len(ours) + len(theirs)) for ours, theirs in pairs)
    return [f1, len(lines), len(written), right]


@app.command()
def shopify(
    taxonomy: Path, exports: list[Path], labels: Annotated[list[int], typer.Option()] = (0, 20)
) -> None:
    """Hierarchical F1 against each shop's own categories, from the text alone."""
    for count in labels:
        shops = {}
        for export in exports:
            rows = read_shop(export)
            categories = ((row["Handle"], row.get(CATEGORY, "")) for row in rows)
            truth = {
                handle: path for handle, path in categories if path not in ("", "Uncategorized")
            }
            if len(truth) > count:
                seeds = range(DRAWS if count else 1)
                samples = (random.Random(seed).sample(sorted(truth), count) for seed in seeds)
                draws = [score_shop(rows, truth, shown, taxonomy) for shown in samples]
                shops[export.stem] = list(map(fmean, zip(*draws, strict=True)))
        shops["Mean"] = list(map(fmean, zip(*shops.values(), strict=True)))
        table = [
            [
                name,
                percent(f1),
                percent(written / hidden),
                percent(right / written) if written else "",
            ]
            for name, (f1, hidden, written, right) in shops.items()
        ]
        print(markdown_table([f"{count} labelled", "F1 %", *COLUMNS[2:]], table), end="\n\n")


def score_metafields(rows: list[Row], taxonomy: Path, seed: int) -> list[int]:
    """Return the numbers of cells hidden, written, written right, and right by the commonest."""
    cells = [(row, name) for row in rows for name in row if STANDARD in name and row[name].strip()]
    hidden = random.Random(seed).sample(cells, len(cells) // 3)
    truth = {(row["Handle"], name): frozenset(set_members(row[name])) for row, name in hidden}
    shown = [{n: "" if (r["Handle"], n) in truth else cell for n, cell in r.items()} for r in rows]
    seen = {
        name: Counter(frozenset(set_members(row[name])) for row in shown if row[name].strip())
        for _, name in truth
    }
    commonest = {name: max(counts, key=counts.get, default=None) for name, counts in seen.items()}
    lines = review(shown, Layout(taxonomy=taxonomy), "text")
    right = [
        truth[line["id"], line["attribute"]] == set(set_members(line["value"]))
        for line in lines
        if line["filled"] == "true" and (line["id"], line["attribute"]) in truth
    ]
    return [
        len(truth),
        len(right),
        sum(right),
        sum(v == commonest[n] for (_, n), v in truth.items()),
    ]


@app.command()
def metafields(taxonomy: Path, exports: list[Path]) -> None:
    """A third of the standard metafields' cells are hidden. Only a whole set is right."""
    table = []
    for export in exports:
        rows = read_shop(export)
        if any(STANDARD in name and cell for row in rows for name, cell in row.items()):
            draws = [score_metafields(rows, taxonomy, seed) for seed in range(DRAWS)]
            hidden, written, right, usual = map(sum, zip(*draws, strict=True))
            shares = percent(written / hidden), percent(right / written) if written else ""
            table.append([export.stem, hidden // DRAWS, *shares, percent(usual / hidden)])
    print(markdown_table(["Export", "Hidden", *COLUMNS[2:], "The commonest value %"], table))


if __name__ == "__main__":
    app()
