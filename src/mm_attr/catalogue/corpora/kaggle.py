"""Param Aggarwal's Fashion Product Images (Small), the paper's public corpus."""

import csv
import io
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import datasets
from datasets import Dataset, DatasetDict

from mm_attr.catalogue.dataset import product_features
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.locations import zip_member
from mm_attr.catalogue.splits import paper_split
from mm_attr.errors import InputError, first_line
from mm_attr.schema.values import NO_VALUE

ATTRIBUTES = (
    *("gender", "masterCategory", "subCategory", "articleType"),
    *("baseColour", "season", "year", "usage"),
)
TITLE = "productDisplayName"
COLUMNS = ["id", *ATTRIBUTES, TITLE]
LAYOUT = Layout(attributes=ATTRIBUTES, title=TITLE, image="images/{id}.jpg")
TABLE = "styles.csv"


def load_kaggle(source: str | os.PathLike[str] | Dataset, seed: int = 0) -> DatasetDict:
    """Load and split the corpus from its folder, its zip file, or a Hub dataset or its name.

    As in the paper, a missing attribute is a class of its own.
    """
    if isinstance(source, Dataset):
        products = _from_hub(source)
    elif Path(source).exists():
        products = _from_files(Path(source))
    elif Path(source).parent.exists() or Path(source).suffix == ".zip":
        raise InputError(f"There is nothing at {source}. Give the corpus's folder or zip file.")
    else:
        try:
            products = _from_hub(datasets.load_dataset(os.fspath(source), split="train"))
        except OSError as error:
            raise InputError(f"Cannot load the dataset {source}: {first_line(error)}.") from error
    return paper_split(products, seed)


def _from_files(source: Path) -> Dataset:
    try:
        if source.is_dir() or source.name == TABLE:
            table = source / TABLE if source.is_dir() else source
            content, images = table.read_bytes(), str(table.absolute().parent / "images")
        else:
            with zipfile.ZipFile(source) as archive:
                member = min((n for n in archive.namelist() if Path(n).name == TABLE), key=len)
                content, images = archive.read(member), str(PurePosixPath(member).parent / "images")
        header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    except (OSError, ValueError, csv.Error, zipfile.BadZipFile) as error:
        raise InputError(
            f"{source} is not the Kaggle corpus: a folder or zip file with a readable {TABLE}."
        ) from error
    if header[: len(COLUMNS)] != COLUMNS or any(0 < len(row) < len(COLUMNS) for row in rows):
        raise InputError(f"Each row of {TABLE} in {source} needs the cells {','.join(COLUMNS)}.")
    zipped = source.resolve() if zipfile.is_zipfile(source) else None
    products = []
    for row in filter(None, rows):
        # The title is the last column, and some hold unquoted commas.
        title = ",".join(row[len(COLUMNS) - 1 :]).rstrip(",")
        photo = f"{images}/{row[0]}.jpg"
        product = _product(dict(zip(COLUMNS, row, strict=False)) | {TITLE: title})
        products.append(product | {"image": zip_member(zipped, photo) if zipped else photo})
    return Dataset.from_list(products, product_features(ATTRIBUTES))


def _from_hub(table: Dataset) -> Dataset:
    if missing := [name for name in [*COLUMNS, "image"] if name not in table.column_names]:
        raise InputError(f"That dataset is not the Kaggle corpus: it lacks {', '.join(missing)}.")
    cells = table.select_columns(COLUMNS).to_list()
    features = product_features(ATTRIBUTES)
    del features["image"]
    photos = table.select_columns("image").cast_column("image", datasets.Image(decode=False))
    products = Dataset.from_list([_product(row) for row in cells], features)
    return datasets.concatenate_datasets([products, photos], axis=1)


def _product(row: Mapping[str, Any]) -> dict[str, Any]:
    cells = {name: _text(row[name]) for name in COLUMNS}
    return {"id": cells["id"], "text": cells[TITLE], "labels": {n: cells[n] for n in ATTRIBUTES}}


def _text(cell: Any) -> str:
    # The Hub copy stores years as floats, and missing cells as None or NaN.
    text = f"{cell:.0f}" if isinstance(cell, float) else str(cell).strip()
    return NO_VALUE if cell is None or text in ("NA", "nan") else text
