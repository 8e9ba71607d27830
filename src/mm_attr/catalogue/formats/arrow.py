"""Parquet files and `datasets` objects."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import ClassLabel, Dataset, Features
from pyarrow import parquet

from mm_attr.catalogue.caches import cache_folder, cached_file, keep
from mm_attr.catalogue.formats import base
from mm_attr.catalogue.formats.typed_columns import by_column, filled_column, misfit_error, replaced
from mm_attr.errors import InputError, first_line

BATCH_ROWS = 1024
# How damage shows in the JSON of the metadata, or in a value.
VALUE_FAULTS = (ValueError, LookupError, TypeError, AttributeError, OverflowError)
CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}  # as they are reported, and as asked for


class ParquetTable(base.Table):
    suffixes = (".parquet",)

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        self.path = path
        with self._file() as file:
            self._describe(file.schema_arrow)

    def _describe(self, schema: pa.Schema) -> None:
        self.schema, self.header = schema, schema.names
        features = (
            Features.from_arrow_schema(schema) if b"huggingface" in (schema.metadata or {}) else {}
        )
        self.classes = {n: f.names for n, f in features.items() if isinstance(f, ClassLabel)}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, pa.ArrowException, *VALUE_FAULTS) as error:
            raise InputError(
                f"Cannot read {self.path} as Parquet: {first_line(error)[:200]}. Export it again."
            ) from error

    @contextmanager
    def _file(self) -> Iterator[parquet.ParquetFile]:
        with self._reading(), parquet.ParquetFile(self.path) as file:
            yield file

    def _batches(self) -> Iterator[Any]:
        with self._file() as file:
            yield from file.iter_batches(BATCH_ROWS)

    def _groups(self) -> Iterator[pa.Table]:
        """Yield the rows as they are to be grouped in the copy."""
        with self._file() as file:
            yield from map(file.read_row_group, range(file.num_row_groups))

    def _column(self, name: str) -> pa.ChunkedArray:
        with self._file() as file:
            return file.read([name])[name]

    def _settings(self) -> dict[str, Any]:
        """How the file was written, which whatever reads it next may depend on."""
        with self._file() as file:
            group = file.metadata.row_group(0) if file.num_row_groups else None
            codec = group.column(0).compression if group and group.num_columns else "SNAPPY"
            return {
                "compression": CODECS.get(codec, codec),
                "use_deprecated_int96_timestamps": any(
                    column.physical_type == "INT96" for column in file.schema
                ),
                "use_compliant_nested_type": not any(".list.item" in c.path for c in file.schema),
            }

    def rows(self) -> Iterator[list[str]]:
        for batch in self._batches():
            with self._reading():
                columns = [self._texts(name, batch[i]) for i, name in enumerate(self.header)]
            yield from map(list, zip(*columns, strict=True))

    def _texts(self, name: str, column: Any) -> list[str]:
        values = column.to_pylist()
        if names := self.classes.get(name):
            return ["" if value is None or value < 0 else names[value] for value in values]
        if pa.types.is_struct(column.type) and {f.name for f in column.type} == {"bytes", "path"}:
            return [_photo_file(value) if value else "" for value in values]
        return [base.cell_text(value) for value in values]

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        texts, width = by_column(changes), len(self.header)
        with self._reading():
            filled = {i: self._filled(self.header[i], texts[i]) for i in texts if i < width}
            schema = _schema_with(self.schema, filled, added)
        with parquet.ParquetWriter(out, schema, **self._settings()) as writer:
            start = 0
            for group in self._groups():
                rows, start = range(start, start + len(group)), start + len(group)
                columns = [
                    filled[i].slice(rows.start, len(rows)) if i in filled else column
                    for i, column in enumerate(group.columns)
                ]
                for index in range(width, len(schema)):
                    columns.append(pa.array(map(texts.get(index, {}).get, rows), pa.string()))
                writer.write_table(pa.table(columns, schema=schema), max(len(rows), 1))

    def _filled(self, name: str, texts: Mapping[int, str]) -> pa.ChunkedArray:
        column = self._column(name)
        if not (names := self.classes.get(name)):
            return filled_column(name, column, texts)
        numbers = {text: number for number, text in enumerate(names)}
        if not numbers.keys() >= set(texts.values()):
            raise misfit_error(name, "class labels")
        return replaced(column, texts, pa.array(map(numbers.get, texts.values()), column.type))


def _schema_with(schema: pa.Schema, filled: Mapping[int, Any], added: Sequence[str]) -> pa.Schema:
    fields = [f.with_type(filled[i].type) if i in filled else f for i, f in enumerate(schema)]
    metadata = dict(schema.metadata or {})
    retyped = zip(fields, schema, strict=True)
    now_text = {new.name for new, old in retyped if new.type == pa.string() != old.type}
    if now_text and b"pandas" in metadata:  # or pandas would turn the text back into numbers
        notes = json.loads(metadata[b"pandas"])
        for column in notes["columns"]:
            if column.get("field_name", column["name"]) in now_text:
                column.update(pandas_type="unicode", numpy_type="object", metadata=None)
        metadata[b"pandas"] = json.dumps(notes)
    return pa.schema([*fields, *(pa.field(name, pa.string()) for name in added)], metadata or None)


class DatasetTable(ParquetTable):
    """A dataset in memory. Its photo paths start at the working directory."""

    def __init__(self, dataset: Dataset) -> None:
        self.path, self.dataset = Path("the dataset"), dataset.with_format("arrow")
        self._describe(dataset.features.arrow_schema)

    def _batches(self) -> Iterator[Any]:
        for batch in self.dataset.iter(BATCH_ROWS):
            yield batch.select(self.header)

    _groups = _batches

    def _column(self, name: str) -> pa.ChunkedArray:
        return self.dataset.select_columns(name)[:][name]

    def _settings(self) -> dict[str, Any]:
        return {}

    def version(self) -> str:
        return content_digest(self, self.schema.types)


def content_digest(table: base.Table, types: Iterable[object]) -> str:
    """Stands in for a file's size and time, where a table is in memory."""
    digest = hashlib.sha256(ascii([table.header, *map(str, types)]).encode())
    for row in table.rows():
        digest.update(ascii(row).encode())
    return digest.hexdigest()


def _photo_file(photo: dict[str, Any]) -> str:
    """Return a path for a `datasets.Image` cell, saving an embedded photo to the cache."""
    if not photo["bytes"]:
        return photo["path"] or ""
    if not os.path.exists(path := cached_file(cache_folder("embedded"), photo["bytes"])):
        keep(path, photo["bytes"])
    return str(path)
