"""McAuley's Amazon product metadata, in its 2014, 2018 and 2023 formats."""

import ast
import html
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict
from datasets.exceptions import DatasetGenerationError

from mm_attr.catalogue.dataset import product_features
from mm_attr.catalogue.files import read_lines
from mm_attr.catalogue.layout import AMAZON_CLOTHING, Layout
from mm_attr.catalogue.splits import paper_split
from mm_attr.errors import InputError
from mm_attr.schema.values import ARROW_IN_NAME

PATH = "category"
LAYOUT = Layout(path=PATH, title="title")
LOADER_VERSION = 2  # raise when `read_amazon` changes, to renew the copies that datasets caches
# Scraping left page markup in place of many 2018 titles.
PAGE_SCRAP = re.compile(r"<(span|div|script)\b|^var aPageStart")
# How a 2018 bullet gives itself away where `feature` does not repeat it.
BULLET = re.compile(
    r"\d+ ?%|imported$|made in (the )?usa( (or|and) imported)?$|(machine|hand) wash\b"
    r"|dry clean\b|.* (closure|sole)$|.{81}",
    re.IGNORECASE,
)


def read_amazon(
    path: str | os.PathLike[str], category: str = AMAZON_CLOTHING, max_depth: int | None = None
) -> Iterator[dict[str, Any]]:
    """Yield each product once, with its paths under `category`, cut to `max_depth` levels.

    An empty `category` keeps every product, even one with no path.
    """
    seen = set()
    for number, line in enumerate(read_lines(Path(path)), start=1):
        if not line.strip():
            continue
        try:
            product = _product(_parse(line), category, max_depth)
        except (ValueError, SyntaxError, TypeError, LookupError, AttributeError) as error:
            raise InputError(
                f"{path}, line {number}, is not an Amazon product with an asin. "
                "Give a metadata file with one product a line."
            ) from error
        if product["id"] not in seen and (product["labels"][PATH] or not category):
            seen.add(product["id"])
            yield product


def load_amazon(
    path: str | os.PathLike[str],
    category: str = AMAZON_CLOTHING,
    seed: int = 0,
    max_depth: int | None = None,
) -> DatasetDict:
    """Split by product. Training and validation get a row per path; a test row keeps them all."""
    if next(_labelled(path, category, max_depth), None) is None:
        raise InputError(
            f"No product in {path} has a category path"
            + (f" under {category!r}. --amazon-category '' keeps all." if category else ".")
        )
    status = os.stat(path)
    version = (LOADER_VERSION, status.st_size, status.st_mtime_ns)
    arguments = {"path": os.path.abspath(path), "category": category, "max_depth": max_depth}
    try:
        products = Dataset.from_generator(
            _labelled,
            product_features(path=PATH),
            gen_kwargs=arguments | {"version": version},
        )
    except DatasetGenerationError as error:
        raise error.__cause__ or error from None
    splits = paper_split(products, seed)
    for name in ("train", "validation"):
        splits[name] = splits[name].map(_row_per_path, batched=True, desc=f"Chains ({name})")
    return splits


def _labelled(
    path: str | os.PathLike[str], category: str, max_depth: int | None, version: object = None
) -> Iterator[dict[str, Any]]:
    """`version` is only there to enter the key under which datasets caches the rows."""
    products = read_amazon(path, category, max_depth)
    yield from (product for product in products if product["labels"][PATH])


def _row_per_path(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
    pairs = [(row, path) for row, labels in enumerate(batch["labels"]) for path in labels[PATH]]
    repeated = {name: [cells[row] for row, _ in pairs] for name, cells in batch.items()}
    return repeated | {"labels": [{PATH: [path]} for _, path in pairs]}


def _parse(line: str) -> Any:
    # The 2014 files hold Python literals.
    return ast.literal_eval(line.strip()) if line.lstrip().startswith("{'") else json.loads(line)


def _without_bullets(levels: list[str], features: list[str]) -> list[str]:
    """Cut a 2018 list where the scraper ran on from the breadcrumbs into the feature bullets."""
    levels, bullets = list(map(_clean, levels)), set(map(_clean, features)) - {""}
    last = {name: depth for depth, name in enumerate(levels)}
    for depth, name in enumerate(levels[1:], start=1):
        # A category such as Leather can be a bullet too, and is then listed twice.
        if (name in bullets and last[name] == depth) or BULLET.match(name):
            return levels[:depth]
    return levels


def _chains(record: dict[str, Any]) -> list[list[str]]:
    categories = record.get("categories") or record.get("category") or [[]]
    if isinstance(categories[0], list):
        return [list(map(_clean, chain)) for chain in categories]
    if record.get("categories"):
        return [list(map(_clean, categories))]
    return [_without_bullets(categories, record.get("feature") or [])]


def _product(record: dict[str, Any], category: str, max_depth: int | None) -> dict[str, Any]:
    chains = [[name.replace(">", ARROW_IN_NAME) for name in chain] for chain in _chains(record)]
    paths = [
        tuple(filter(None, c))[:max_depth] for c in chains if any(c) and category in ("", c[0])
    ]
    title = record.get("title") or ""
    photos = [
        record.get("imUrl"),
        *(record.get("imageURLHighRes") or []),
        *(record.get("imageURL") or record.get("image") or []),
        *(image.get("large") for image in record.get("images") or []),
    ]
    return {
        "id": str(record.get("parent_asin") or record["asin"]),
        "text": "" if PAGE_SCRAP.search(title) else _clean(title),
        "image": next(filter(None, photos), None),
        "labels": {PATH: list(map(list, dict.fromkeys(paths)))},
    }


def _clean(text: str) -> str:
    return " ".join(html.unescape(text).split())
