"""Parquet files and `datasets` objects."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import ClassLabel, Dataset, Features
from huggingface_hub import cached_assets_path
from pyarrow import parquet

from mm_attr.catalogue.files import written_whole
from mm_attr.catalogue.formats import base
from mm_attr.errors import InputError, first_line

BATCH_ROWS = 1024
PYTHON_TYPES = (
    (pa.types.is_integer, int),
    (pa.types.is_floating, float),
    (pa.types.is_boolean, bool),
    (pa.types.is_nested, list),
)


class ParquetTable(base.Table):
    suffixes = (".parquet",)

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        try:
            self._describe(path, parquet.read_schema(path))
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"Cannot read {path} as Parquet: {first_line(error)}.") from error

    def _describe(self, path: Path, schema: pa.Schema) -> None:
        self.path, self.schema, self.header = path, schema, schema.names
        features = (
            Features.from_arrow_schema(schema) if b"huggingface" in (schema.metadata or {}) else {}
        )
        self.classes = {n: f.names for n, f in features.items() if isinstance(f, ClassLabel)}

    def _batches(self) -> Iterator[Any]:
        with parquet.ParquetFile(self.path) as file:
            yield from file.iter_batches(BATCH_ROWS)

    def rows(self) -> Iterator[list[str]]:
        for batch in self._batches():
            columns = (self._texts(name, batch[i]) for i, name in enumerate(self.header))
            yield from map(list, zip(*columns, strict=True))

    def _texts(self, name: str, column: Any) -> list[str]:
        values = column.to_pylist()
        if names := self.classes.get(name):
            return ["" if value is None or value < 0 else names[value] for value in values]
        if pa.types.is_struct(column.type) and {f.name for f in column.type} == {"bytes", "path"}:
            return [_photo_file(value) if value else "" for value in values]
        return [base.cell_text(value) for value in values]

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        # A column of nothing but nulls has no type yet.
        fields = [f.with_type(pa.string()) if pa.types.is_null(f.type) else f for f in self.schema]
        fields += [pa.field(name, pa.string()) for name in added]
        schema, remaining = pa.schema(fields, self.schema.metadata), iter(changes)
        with parquet.ParquetWriter(out, schema) as writer:
            for batch in self._batches():
                columns = [*batch.columns, *(pa.nulls(len(batch)) for _ in added)]
                rows = list(islice(remaining, len(batch)))
                for index in {index for cells in rows for index in cells}:
                    texts = [cells.get(index) for cells in rows]
                    columns[index] = self._filled(fields[index], columns[index], texts)
                writer.write_table(pa.table(columns, names=schema.names).cast(schema))

    def _filled(self, field: pa.Field, column: Any, texts: list[str | None]) -> pa.Array:
        kinds = [kind for test, kind in PYTHON_TYPES if test(field.type)]
        names = self.classes.get(field.name)
        try:
            values = [
                old
                if text is None
                else names.index(text)
                if names
                else base.typed_like(text, kinds)
                for old, text in zip(column.to_pylist(), texts, strict=True)
            ]
            return pa.array(values, field.type)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The column {field.name!r} holds {field.type}, and a predicted value does not "
                "fit that. Make it a column of strings."
            ) from error


class DatasetTable(ParquetTable):
    """A dataset in memory. Its photo paths start at the working directory."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset.with_format("arrow")
        self._describe(Path("the dataset"), dataset.features.arrow_schema)

    def _batches(self) -> Iterator[Any]:
        for batch in self.dataset.iter(BATCH_ROWS):
            yield batch.select(self.header)


def _photo_file(photo: dict[str, Any]) -> str:
    """Return a path for a `datasets.Image` cell, saving an embedded photo to the cache."""
    if not photo["bytes"]:
        return photo["path"] or ""
    digest = hashlib.sha256(photo["bytes"]).hexdigest()
    path = cached_assets_path("mm_attr", subfolder="embedded") / digest[:2] / digest
    if not path.exists():
        with written_whole(path) as partial:
            partial.write_bytes(photo["bytes"])
    return str(path)
