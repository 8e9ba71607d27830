"""How fast each file format is read and patched, with no model, and how that grows.

python benchmarks/formats.py            # rows of Kaggle's shape, beside Python's csv module
python benchmarks/formats.py --cells    # one long cell, at a tenth of its limit and at the limit
"""

import csv
import gzip
import json
import multiprocessing
import random
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pyarrow as pa
import typer
from pyarrow import parquet
from timing import seconds

from mm_attr.catalogue.formats import open_table
from mm_attr.catalogue.formats.base import MAX_CELL_CHARACTERS
from mm_attr.errors import InputError
from mm_attr.metrics.tables import markdown_table

SUFFIXES = "csv,quoted.csv,tsv,csv.gz,jsonl,json,xml,parquet,xlsx"
COLUMNS = {
    "gender": ["Men", "Women", "Unisex"],
    "masterCategory": ["Apparel", "Accessories", "Footwear"],
    "subCategory": ["Topwear", "Bottomwear", "Watches", "Shoes"],
    "articleType": ["Shirts", "Jeans", "Track Pants", "Casual Shoes"],
    "baseColour": [""],
    "season": ["Fall", "Summer", "Winter"],
    "year": ["2011", "2012", "2016"],
    "usage": ["Casual", "Sports", "Formal"],
}
TITLE, BLANK = "productDisplayName", 1 + list(COLUMNS).index("baseColour")
LONG_CELLS = {"letters": "a", "quotes": '"', "lines": "a\n", "marks": '<é,\t"&\\'}

Rows = list[list[str]]


def kaggle_rows(count: int) -> Rows:
    generator, rows = random.Random(0), [["id", *COLUMNS, TITLE]]
    for number in range(count):
        cells = [generator.choice(values) for values in COLUMNS.values()]
        rows.append([str(number), *cells, f"Turtle Check {cells[0]} Navy {cells[3]} {number}"])
    return rows


def save(path: Path, rows: Rows) -> Path:
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(save(path.with_suffix(""), rows).read_bytes()))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif path.suffix == ".json":
        path.write_text(json.dumps(records, indent=2))
    elif path.suffix == ".xml":
        items = ("".join(f"<g:{k}>{escape(v)}</g:{k}>\n" for k, v in r.items()) for r in records)
        channel = "".join(f"<item>\n{item}</item>\n" for item in items)
        start = '<rss xmlns:g="http://base.google.com/ns/1.0">'
        path.write_text(f"{start}<channel>{channel}</channel></rss>", "utf-8")
    elif path.suffix == ".parquet":
        parquet.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append([cell or None for cell in row])
        workbook.save(path)
    else:
        quoting = csv.QUOTE_ALL if path.name.endswith("quoted.csv") else csv.QUOTE_MINIMAL
        dialect = "excel-tab" if path.suffix == ".tsv" else "excel"
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, dialect, quoting=quoting).writerows(rows)
    return path


def read(path: Path) -> None:
    for _ in open_table(path, [TITLE]).rows():
        pass


def read_and_fill(path: Path) -> None:
    table = open_table(path, [TITLE])
    changes = ({} if row[BLANK] else {BLANK: "Navy Blue"} for row in table.rows())
    table.write(path.with_name(f"out.{path.name}"), [], changes)


def peer_read(path: Path) -> None:
    with open(path, newline="") as file:
        for _ in csv.reader(file):
            pass


def peer_read_and_fill(path: Path) -> None:
    with open(path, newline="") as file, open(path.with_name("peer.csv"), "w", newline="") as out:
        writer = csv.writer(out)
        for row in csv.reader(file):
            row[BLANK] = row[BLANK] or "Navy Blue"
            writer.writerow(row)


def _peak_megabytes() -> float:
    """Linux's figure, which counts what Arrow and calamine allocate too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _seconds_and_growth(work: Callable[[Path], None], path: Path) -> tuple[float, float]:
    before = _peak_megabytes()
    return seconds(lambda: work(path)), _peak_megabytes() - before


def measure(work: Callable[[Path], None], path: Path) -> tuple[float, float]:
    """Run in a new process, whose peak memory no earlier work has raised."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_seconds_and_growth, work, path).result()


def row_table(folder: Path, suffixes: list[str]) -> str:
    lines = []
    for suffix in suffixes:
        for count in (10_000, 100_000):
            path = save(folder / f"rows.{suffix}", kaggle_rows(count))
            runs = [(suffix, read, read_and_fill)]
            runs += [("Python's csv", peer_read, peer_read_and_fill)] * (suffix == "csv")
            for name, *works in runs:
                (reading, _), (filling, growth) = (measure(work, path) for work in works)
                rates = (f"{round(n, -3):,.0f}" for n in (count, count / reading, count / filling))
                lines.append([name, *rates, f"{growth:.0f}"])
    return markdown_table(["Format", "Rows", "Read /s", "Read and fill /s", "Added MB"], lines)


def cell_table(folder: Path, suffixes: list[str]) -> str:
    def milliseconds(path: Path) -> str:
        with suppress(InputError):
            return f"{1000 * min(seconds(lambda: read_and_fill(path)) for _ in range(3)):.0f}"
        return "refused"

    lines = []
    for suffix in suffixes:
        longest = 32_767 if suffix == "xlsx" else MAX_CELL_CHARACTERS  # Excel's own limit
        for length in (longest // 10, longest):
            lines.append([suffix, f"{length:,}"])
            for piece in LONG_CELLS.values():
                rows = kaggle_rows(1)
                rows[1][-1] = piece * (length // len(piece))
                lines[-1].append(milliseconds(save(folder / f"cell.{suffix}", rows)))
    return markdown_table(["Format", "Characters", *(f"{n}, ms" for n in LONG_CELLS)], lines)


def main(formats: str = SUFFIXES, cells: bool = False) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print((cell_table if cells else row_table)(Path(folder), formats.split(",")))


if __name__ == "__main__":
    typer.run(main)
