"""Whether written cells are right when the blanks are not like the labelled products.

This is `python benchmarks/trust.py shifts`. Each case takes a corpus, a number of labels and a
random generator, and returns the labelled rows, the blank ones, and which of those are alike.
"""

import random
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from few_labels import CATEGORY, HM, KAGGLE, Row, one_article_each, read, read_shop, shuffled

from mm_attr import AttributePredictor, Layout, fill
from mm_attr.metrics.chains import choice_is_right
from mm_attr.metrics.tables import markdown_table, percent

BLANKS, WEEKS, WRONG_SHARE = 300, 3, 0.05
SIZES = ("S", "M", "L")


@dataclass
class Corpus:
    """`columns` names those that stand for a category, a type, a colour and a brand."""

    rows: list[Row]
    layout: Layout
    columns: dict[str, str]
    inputs: str = "both"
    variants: Sequence[Row] = ()


class Shop(NamedTuple):
    labelled: list[Row]
    blank: list[Row]
    is_alike: Callable[[Row], bool] = lambda _: True


def some(rows: list[Row], column: str, share: float, generator: random.Random) -> set[str]:
    """Draw values that together cover about this share of the rows."""
    counts, chosen, total = Counter(row[column] for row in rows), set(), 0
    for value in generator.sample(sorted(counts), len(counts)):
        if total < share * len(rows) and total + counts[value] <= 1.2 * share * len(rows):
            chosen.add(value)
            total += counts[value]
    return chosen


def labelled_where(rows: list[Row], count: int, is_alike: Callable[[Row], bool]) -> Shop:
    return Shop(list(filter(is_alike, rows[BLANKS:]))[:count], rows[:BLANKS], is_alike)


def make_shop(case: str, corpus: Corpus, count: int, generator: random.Random) -> Shop | None:
    rows, columns = generator.sample(corpus.rows, len(corpus.rows)), corpus.columns
    id_, title = corpus.layout.id, corpus.layout.title
    if case in ("some categories", "some brands"):
        if not (column := columns.get("category" if case == "some categories" else "brand")):
            return None
        chosen = some(rows, column, 0.55, generator)
        return labelled_where(rows, count, lambda row: row[column] in chosen)
    if case == "oldest ids":
        middle = sorted(int(row[id_]) for row in rows)[len(rows) // 2]
        return labelled_where(rows, count, lambda row: int(row[id_]) < middle)
    if case == "values removed":
        gone = {c: some(rows, c, 0.12, generator) for c in (columns["type"], columns["colour"])}
        return labelled_where(rows, count, lambda row: all(row[c] not in gone[c] for c in gone))
    if case == "variants" and corpus.variants:  # colours of one product, labelled at random
        codes = {row["product_code"] for row in rows[: (BLANKS + count) // 2]}
        rows = [row for row in corpus.variants if row["product_code"] in codes]
        rows = generator.sample(rows, len(rows))
        return Shop(rows[:count], rows[count : count + BLANKS])
    if case == "variants":  # sizes of one product, all labelled or all blank

        def sized(part: list[Row]) -> list[Row]:
            each = ((row, size) for row in part for size in SIZES)
            return [r | {id_: r[id_] + size, title: f"{r[title]} - {size}"} for r, size in each]

        return Shop(
            sized(rows[BLANKS:][: count // len(SIZES)]), sized(rows[: BLANKS // len(SIZES)])
        )
    return labelled_where(rows, count, lambda _: True)


def with_wrong_labels(shop: Shop, names: Sequence[str], generator: random.Random) -> list[Row]:
    """The blank products get two given cells each, and any label may be another product's."""
    partial = [r | dict.fromkeys(generator.sample(names, len(names) - 2), "") for r in shop.blank]
    rows = [dict(row) for row in [*shop.labelled, *partial]]
    for row, name in ((row, name) for row in rows for name in names if row[name]):
        if generator.random() < WRONG_SHARE:
            others = [each[name] for each in shop.blank if each[name] != row[name]]
            row[name] = generator.choice(others or [row[name]])
    return rows


def filled(
    folder: Path, name: str, rows: list[Row], corpus: Corpus, model: Path | None = None
) -> list[Row]:
    """Fill an export, and return its review's lines."""
    pd.DataFrame(rows).to_csv(export := folder / f"{name}.csv", index=False)
    layout = replace(corpus.layout, attributes=(), path=None) if model else corpus.layout
    return read(
        fill(export, model, folder / f"{name}-filled.csv", layout, inputs=corpus.inputs).review
    )


def run_case(
    case: str, corpus: Corpus, shop: Shop, generator: random.Random, folder: Path
) -> Counter[str]:
    names, id_ = corpus.layout.targets, corpus.layout.id
    truth, counts = {row[id_]: row for row in shop.blank}, Counter[str]()
    hidden = [row | dict.fromkeys(names, "") for row in shop.blank]

    def known(lines: list[Row]) -> list[Row]:
        return [
            x
            for x in lines
            if x["id"] in truth and truth[x["id"]][x["attribute"]] not in ("", "NA")
        ]

    def written(lines: list[Row]) -> list[Row]:
        return [line for line in known(lines) if line["filled"] == "true"]

    if case == "three weeks":
        rows, lines = shop.labelled, []
        for week in range(WEEKS):
            lines += filled(folder, f"week{week}", [*rows, *hidden[week::WEEKS]], corpus)
            rows = read(folder / f"week{week}-filled.csv")
            shutil.rmtree(folder / f"week{week}-filled.model")
    else:
        rows = with_wrong_labels(shop, names, generator) if case == "wrong labels" else None
        lines = filled(folder, "shop", rows or [*shop.labelled, *hidden], corpus)
    counts["blank"] = len({(line["id"], line["attribute"]) for line in known(lines)})
    for line in written(lines):
        wanted, is_path = truth[line["id"]][line["attribute"]], bool(corpus.layout.path)
        counts.update(written=1, right=choice_is_right(line["value"], [wanted], is_path))

    model, alike = folder / "shop-filled.model", [r for r in hidden if shop.is_alike(truth[r[id_]])]
    if 0 < len(alike) < len(hidden):
        counts["alike"] = sum(shop.is_alike(truth[line["id"]]) for line in written(lines))
        counts["alone"] = len(written(filled(folder, "alike", alike, corpus, model)))
    if case == "random":
        calibration = AttributePredictor.from_pretrained(model).calibration
        needed = {name: calibration.threshold(corpus.inputs, name, 0.95) for name in names}
        counts["alike"] = counts["written"]
        counts["alone"] = sum(
            float(x["confidence"] or 0) >= needed[x["attribute"]] for x in known(lines)
        )
    return counts


def corpora(articles: Path, styles: Path, tuning: bool) -> dict[str, Corpus]:
    """Settings were chosen on the `tuning` products, and figures are reported on the others."""
    codes = one_article_each(articles)
    roles = {"id": "article_id", "title": "prod_name", "description": "detail_desc"}
    columns = dict(zip(("category", "type", "colour"), HM[1:], strict=False))
    layout = Layout(HM, **roles, image_root=articles.parent)
    hm = Corpus(codes[1800:] if tuning else codes[:1800], layout, columns, variants=read(articles))

    rows = shuffled(r for r in read(styles) if (styles.parent / f"images/{r['id']}.jpg").exists())
    rows = [
        r | {"brand": r["productDisplayName"].partition(" ")[0], "image": f"images/{r['id']}.jpg"}
        for r in rows
    ]
    layout = Layout(
        KAGGLE, id="id", title="productDisplayName", image_root=styles.parent, blanks=["NA"]
    )
    columns = {"category": "subCategory", "type": "articleType", "colour": "baseColour"}
    kaggle = Corpus(
        rows[1100:1900] if tuning else rows[:1100], layout, columns | {"brand": "brand"}
    )
    titles = replace(kaggle, rows=rows[20_000:] if tuning else rows[2000:20_000], inputs="text")
    return {"hm": hm, "kaggle": kaggle, "titles": titles}


def shop_corners(exports: Sequence[Path], count: int) -> Iterator[tuple[Corpus, Shop]]:
    """Someone began at the top of the export, and stopped."""
    layout = Layout(path=CATEGORY, id="Handle")
    for export in exports:
        rows = [
            row for row in read_shop(export) if row.get(CATEGORY, "") not in ("", "Uncategorized")
        ]
        if len(rows) >= count + 20:
            yield Corpus(rows, layout, {}, "text"), Shop(rows[:count], rows[count:])


def shifts(
    found: dict[str, Corpus],
    exports: Sequence[Path],
    cases: Sequence[str],
    labels: Sequence[int],
    seeds: int,
) -> str:
    """Photos go with up to 300 labels. More are drawn once, and only H&M has photos for them."""
    runs = defaultdict(list)
    for case, count in ((case, count) for case in cases for count in labels):
        shops = list(shop_corners(exports, count)) if case == "top of a shop" else []
        names = ("hm", "kaggle") if count <= 300 else ("hm",) if count <= 1000 else ("titles",)
        for seed in range(0 if case == "top of a shop" else seeds if count <= 300 else 1):
            generators = ((found[n], random.Random(f"{case} {count} {seed}")) for n in names)
            shops += [(c, shop) for c, g in generators if (shop := make_shop(case, c, count, g))]
        for corpus, shop in shops:
            with tempfile.TemporaryDirectory() as folder:
                runs[case].append(run_case(case, corpus, shop, random.Random(count), Path(folder)))
            print(case, count, corpus.layout.id, dict(runs[case][-1]), flush=True)
    runs["all"] = [run for each in runs.values() for run in each]
    table = []
    for case, each in runs.items():
        total, large = sum(each, Counter()), [run for run in each if run["written"] >= 50]
        shares = (("written", "blank"), ("right", "written"), ("alike", "alone"))
        reached = f"{sum(run['right'] >= 0.9 * run['written'] for run in large)} of {len(large)}"
        table.append(
            [
                case,
                len(each),
                *(percent(total[a] / total[b] if total[b] else None) for a, b in shares),
                reached,
            ]
        )
    return markdown_table(["Case", "Runs", "Written %", "Right %", "Kept %", "Runs at 90%"], table)
