"""OA-Mine and AE-110k, in the files of Brinkmann et al.'s ExtractGPT."""

import json
import os
from pathlib import Path

from datasets import Dataset, DatasetDict

from mm_attr.catalogue.dataset import product_features
from mm_attr.errors import InputError
from mm_attr.schema.values import NO_VALUE

NOT_STATED = "n/a"


def load_extraction(folder: str | os.PathLike[str], small: bool = False) -> DatasetDict:
    """Load a corpus's test rows, and its large or its small training set.

    An attribute that a row does not list is blank, and `n/a` is a label for no value.
    """
    files = {"train": "train_0.2.jsonl" if small else "train.jsonl", "test": "test.jsonl"}
    parts = {part: _rows(Path(folder, file)) for part, file in files.items()}
    return DatasetDict({part: _products(rows) for part, rows in parts.items()})


def _rows(file: Path) -> list[tuple[str, dict[str, list[str]]]]:
    try:
        records = map(json.loads, filter(bytes.strip, file.read_bytes().splitlines()))
        return [(r["input"], {n: list(v) for n, v in r["target_scores"].items()}) for r in records]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot read {file}: {error}. Give a folder such as oa-mine, whose lines have "
            "`input` and `target_scores`."
        ) from error


def _products(rows: list[tuple[str, dict[str, list[str]]]]) -> Dataset:
    names = sorted({name for _, listed in rows for name in listed})
    products = [
        {
            "id": str(number),
            "text": text,
            "image": None,
            "labels": {
                name: [NO_VALUE if v == NOT_STATED else v for v in listed.get(name, ())]
                for name in names
            },
        }
        for number, (text, listed) in enumerate(rows, start=1)
    ]
    return Dataset.from_list(products, product_features(names, lists=True))
