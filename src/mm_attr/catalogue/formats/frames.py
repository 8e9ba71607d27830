"""pandas and polars DataFrames. Neither library is imported here: a frame brings its own."""

import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from mm_attr.catalogue.formats import base
from mm_attr.catalogue.formats.arrow import BATCH_ROWS, content_digest
from mm_attr.catalogue.formats.typed_columns import (
    by_column,
    filled_column,
    misfit_error,
    typed_values,
)
from mm_attr.errors import InputError, first_line

NOT_ARROW = (pa.ArrowException, ValueError, TypeError, OverflowError)


class Frame(Protocol):
    """A pandas or polars DataFrame, as far as a type checker without them can tell."""

    @property
    def columns(self) -> Any: ...

    @property
    def dtypes(self) -> Any: ...


class FrameTable(base.Table):
    """A DataFrame, which is never changed. Its photo paths start at the working directory."""

    library_name: ClassVar[str]

    def __init__(self, frame: Any) -> None:
        self.path, self.frame = Path("the DataFrame"), frame
        self.library = sys.modules[self.library_name]
        self.header, self.columns = self._named_columns()

    @abstractmethod
    def _named_columns(self) -> tuple[list[str], list[Any]]: ...

    @abstractmethod
    def _values(self, column: Any, rows: slice) -> list[Any]:
        """Return Python's own values, with None for each that is missing."""

    @abstractmethod
    def filled(self, added: Sequence[str], changes: base.Changes) -> Any:
        """Return a new frame with `added` columns at the end, and with `changes`."""

    @abstractmethod
    def _to_arrow(self, frame: Any) -> pa.Table: ...

    def _texts(self, column: Any, rows: slice = slice(None)) -> list[str]:
        return list(map(base.cell_text, self._values(column, rows)))

    def rows(self) -> Iterator[list[str]]:
        for start in range(0, len(self.frame), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            yield from map(list, zip(*(self._texts(c, batch) for c in self.columns), strict=True))

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        frame = self.filled(added, changes)
        try:
            parquet.write_table(self._to_arrow(frame), out)
        except NOT_ARROW as error:
            raise InputError(
                f"The DataFrame cannot be saved as Parquet: {first_line(error)[:200]}. "
                "Rename or remove that column."
            ) from error

    def version(self) -> str:
        return content_digest(self, (column.dtype for column in self.columns))


class PandasTable(FrameTable):
    """The named levels of its index are read as further columns, as one is often the id."""

    library_name = "pandas"

    def _named_columns(self) -> tuple[list[str], list[Any]]:
        names, index = list(map(_column_name, self.frame.columns)), self.frame.index
        columns = [self.frame.iloc[:, i] for i in range(len(names))]
        for level, name in enumerate(index.names):
            if name is not None and _column_name(name) not in names:
                names.append(_column_name(name))
                unnamed = index.set_names([None] * index.nlevels)  # a name can be a number too
                columns.append(unnamed.get_level_values(level).to_series())
        return names, columns

    def _values(self, column: Any, rows: slice) -> list[Any]:
        part = column.iloc[rows]
        cells = zip(part.tolist(), part.isna().tolist(), strict=True)
        return [None if is_missing else _plain(value) for value, is_missing in cells]

    def filled(self, added: Sequence[str], changes: base.Changes) -> Any:
        texts, frame = by_column(changes), self.frame.copy()
        for index, name in enumerate(self.header):
            if index in texts and index >= frame.shape[1]:
                raise InputError(f"{name!r} is in the DataFrame's index. Call reset_index() first.")
            if index in texts:
                frame.isetitem(index, self._filled(name, self.columns[index], texts[index]))
        for index, name in enumerate(added, start=len(self.header)):
            frame[name] = self._text_column(texts.get(index, {}))
        return frame

    def _text_column(self, texts: Mapping[int, str]) -> Any:
        cells = [texts.get(row) for row in range(len(self.frame))]
        usual = self.library.Series([""]).dtype  # object before pandas 3
        return self.library.Series(cells, self.frame.index, usual)

    def _filled(self, name: str, column: Any, texts: Mapping[int, str]) -> Any:
        if isinstance(column.dtype, self.library.CategoricalDtype):
            categories = column.dtype.categories
            values = typed_values(texts.values(), categories.tolist())
            new = [value for value in dict.fromkeys(values) if value not in categories]
            array = column.array.add_categories(new) if new else column.array.copy()
            array[list(texts)] = values
        elif column.dtype == np.dtype(object):
            array, existing = column.to_numpy(copy=True), self._values(column, slice(None))
            for row, value in zip(texts, typed_values(texts.values(), existing), strict=True):
                array[row] = value
        else:
            try:
                array = self._through_arrow(name, column, texts)
            except NOT_ARROW as error:
                raise misfit_error(name, column.dtype) from error
        return self.library.Series(array, column.index, array.dtype)

    def _through_arrow(self, name: str, column: Any, texts: Mapping[int, str]) -> Any:
        before = pa.table({name: column})[0]
        after = filled_column(name, before, texts)
        if isinstance(column.dtype, self.library.ArrowDtype):
            return self.library.arrays.ArrowExtensionArray(after)
        if after.type != before.type:  # it was empty
            return self._text_column(texts)
        if isinstance(column.dtype, np.dtype):
            return after.to_numpy().astype(column.dtype)
        return column.dtype.__from_arrow__(after)

    def _to_arrow(self, frame: Any) -> pa.Table:
        """A Parquet column has one type and a name that is text, so mixed cells become text."""
        frame.columns = list(map(_column_name, frame.columns))
        for index in range(frame.shape[1]):
            if not _fits_arrow(column := frame.iloc[:, index]):
                cells = {row: text for row, text in enumerate(self._texts(column)) if text}
                frame.isetitem(index, self._text_column(cells))
        return pa.Table.from_pandas(frame)


class PolarsTable(FrameTable):
    library_name = "polars"

    def _named_columns(self) -> tuple[list[str], list[Any]]:
        return list(self.frame.columns), self.frame.get_columns()

    def _values(self, column: Any, rows: slice) -> list[Any]:
        return column[rows].to_list()

    def filled(self, added: Sequence[str], changes: base.Changes) -> Any:
        polars, texts = self.library, by_column(changes)
        empty = [polars.Series(name, [None] * len(self.frame), polars.String) for name in added]
        columns = [*self.columns, *empty]
        return self.frame.with_columns(
            self._filled(c, texts[i]) if i in texts else c for i, c in enumerate(columns)
        )

    def _filled(self, column: Any, texts: Mapping[int, str]) -> Any:
        polars, name, dtype = self.library, column.name, column.dtype
        if dtype == polars.Object:
            cells = column.to_list()
            new = dict(zip(texts, typed_values(texts.values(), cells), strict=True))
            return polars.Series(name, [new.get(i, cell) for i, cell in enumerate(cells)], dtype)
        if dtype == polars.Enum:
            dtype = polars.Enum(list(dict.fromkeys([*dtype.categories, *texts.values()])))
        if dtype in (polars.Enum, polars.Categorical):
            return self._filled(column.cast(polars.String), texts).cast(dtype)
        return polars.Series(name, filled_column(name, column.to_frame().to_arrow()[0], texts))

    def _to_arrow(self, frame: Any) -> pa.Table:
        polars = self.library
        mixed = (column for column in frame.get_columns() if column.dtype == polars.Object)
        texts = (polars.Series(c.name, [text or None for text in self._texts(c)]) for c in mixed)
        return frame.with_columns(*texts).to_arrow()


def frame_table(source: object) -> type[FrameTable] | None:
    for table in (PandasTable, PolarsTable):
        if isinstance(source, getattr(sys.modules.get(table.library_name), "DataFrame", ())):
            return table
    return None


def is_frame(source: object) -> bool:
    return frame_table(source) is not None


def _column_name(label: object) -> str:
    levels = label if isinstance(label, tuple) else (label,)
    return " ".join(filter(None, map(base.cell_text, levels)))


def _plain(value: Any) -> Any:
    """Columns of objects hold NumPy's values too, such as the arrays read from Parquet's lists."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def _fits_arrow(column: Any) -> bool:
    with suppress(*NOT_ARROW):
        pa.array(column)
        return True
    return False
