"""One class for each file format that a catalogue can have."""

import os
from collections.abc import Collection
from pathlib import Path

from datasets import Dataset

from mm_attr.catalogue.files import is_gzipped, without_gz
from mm_attr.catalogue.formats.arrow import DatasetTable, ParquetTable
from mm_attr.catalogue.formats.base import Table
from mm_attr.catalogue.formats.delimited import DelimitedTable
from mm_attr.catalogue.formats.frames import Frame, frame_table, is_frame
from mm_attr.catalogue.formats.json_objects import JsonTable
from mm_attr.catalogue.formats.workbook import MacroWorkbookTable, WorkbookTable
from mm_attr.catalogue.formats.xml_feed import FeedTable
from mm_attr.errors import InputError

FORMATS = (DelimitedTable, JsonTable, FeedTable, ParquetTable, WorkbookTable, MacroWorkbookTable)
UNREADABLE_SUFFIXES = (".zip", ".xls", ".ods", ".numbers")

type TableSource = str | os.PathLike[str] | Dataset | Frame


def table_format(path: Path) -> type[Table]:
    """Choose by the file's suffix. One that says nothing is taken for CSV."""
    suffix = without_gz(path).suffix.lower()
    found = next((each for each in FORMATS if suffix in each.suffixes), DelimitedTable)
    if suffix in UNREADABLE_SUFFIXES or path.is_dir() or (is_gzipped(path) and not found.is_text):
        raise InputError(
            f"{path} is not CSV, TSV, JSON, XML, Parquet or xlsx. "
            "Save the table as one of those, or name its --corpus."
        )
    return found


def _path(source: TableSource) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A {type(source).__name__} is not a catalogue. "
            "Give a file's name, a datasets.Dataset, or a pandas or polars DataFrame."
        )
    return Path(source)


def check_format(source: TableSource, out: Path) -> None:
    in_memory = isinstance(source, Dataset) or is_frame(source)
    wanted = ParquetTable if in_memory else table_format(_path(source))
    if table_format(out) is not wanted:
        raise InputError(f"The output keeps the input's format. End --out in {wanted.suffixes[0]}.")


def open_table(
    source: TableSource,
    expected: Collection[str],
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> Table:
    if isinstance(source, Dataset):
        return DatasetTable(source)
    if table := frame_table(source):
        return table(source)
    return table_format(path := _path(source))(path, expected, encoding, sheet)
