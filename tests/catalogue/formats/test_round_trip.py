"""A copy with changed cells, read back by each format's usual reader."""

import csv
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from support import write_rows

from mm_attr.catalogue.formats import open_table

HEADER = ["title", "colour"]
cells = st.text('ab é,;"\n\r\t', max_size=6)


def save(path, records):
    if path.suffix == ".csv":
        write_rows(path, [HEADER, *(record.values() for record in records)])
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        parquet.write_table(pa.Table.from_pylist(records), path)


def load(path):
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@given(rows=st.lists(st.tuples(cells, cells, st.none() | cells), min_size=1, max_size=5))
def test_only_the_changed_cells_differ(tmp_path_factory, suffix, rows):
    source, out = (tmp_path_factory.getbasetemp() / f"{name}{suffix}" for name in ("in", "out"))
    save(source, [{"title": f"x{title}", "colour": old} for title, old, _ in rows])
    table = open_table(source, HEADER)
    assert list(table.rows()) == [[f"x{title}", old] for title, old, _ in rows]
    table.write(out, [], ({1: f"y{new}"} if new else {} for *_, new in rows))
    assert load(out) == [
        {"title": f"x{title}", "colour": f"y{new}" if new else old} for title, old, new in rows
    ]
