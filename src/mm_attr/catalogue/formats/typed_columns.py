"""Filling a column that has one type, as those of Parquet files and DataFrames do."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from mm_attr.catalogue.formats import base
from mm_attr.errors import InputError

PYTHON_TYPES = (
    (pa.types.is_integer, int),
    (pa.types.is_floating, float),
    (pa.types.is_boolean, bool),
    (pa.types.is_nested, list),
    (pa.types.is_date, date),
    (pa.types.is_timestamp, datetime),
    (pa.types.is_time, time),
    (pa.types.is_decimal, Decimal),
)
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


def by_column(changes: base.Changes) -> dict[int, dict[int, str]]:
    """Gather each column's new texts by row. Its type is known only once they all are."""
    columns: dict[int, dict[int, str]] = {}
    for row, cells in enumerate(changes):
        for index, text in cells.items():
            columns.setdefault(index, {})[row] = text
    return columns


def typed_values(
    texts: Collection[str], existing: Iterable[Any], kinds: Iterable[type] = ()
) -> list[Any]:
    """Give each text the value of a cell that reads the same, or else the type of the cells."""
    known = {text: value for value in existing if (text := base.cell_text(value)).strip()}
    kinds = dict.fromkeys([*kinds, *map(type, known.values())])
    known |= {text: _parsed(text, kinds) for text in set(texts) - known.keys()}
    return [known[text] for text in texts]


def _parsed(text: str, kinds: Collection[type]) -> Any:
    value = base.typed_like(text, [kind for kind in kinds if kind in (int, float, bool, list)])
    if not isinstance(value, str):
        return value
    for kind in kinds:
        with suppress(ValueError, ArithmeticError):
            if issubclass(kind, date | time):
                return kind.fromisoformat(text)
            if kind is Decimal:
                return Decimal(text)
    return text


def misfit_error(name: str, kind: object) -> InputError:
    return InputError(
        f"The column {name!r} holds {kind}, and a predicted value does not fit that. "
        "Make it a column of strings."
    )


def filled_column(name: str, column: pa.ChunkedArray, texts: Mapping[int, str]) -> pa.ChunkedArray:
    """Put texts into an Arrow column, by row. One with nothing in it becomes text if it must."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if kind in TEXT_TYPES:
        return replaced(column, texts, pa.array(texts.values(), kind))
    existing = column.to_pylist()
    is_blank = not any(base.cell_text(value) for value in existing)
    # Floats are what pandas makes of an empty column, so they say nothing about it.
    if not (is_blank and pa.types.is_floating(kind)):
        kinds = [python for test, python in PYTHON_TYPES if test(kind)]
        with suppress(ValueError, TypeError, ArithmeticError, pa.ArrowException):
            values = typed_values(texts.values(), existing, kinds)
            return replaced(column, texts, pa.array(values, kind))
    if not is_blank:
        raise misfit_error(name, kind)
    return pa.chunked_array([[texts.get(row) for row in range(len(column))]], pa.string())


def replaced(column: pa.ChunkedArray, rows: Collection[int], new: pa.Array) -> pa.ChunkedArray:
    """The other rows never pass through Python's types, which would round some of them."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        # The categories keep their order, and new ones follow them.
        whole = column.cast(pa.dictionary(pa.int32(), kind.value_type)).combine_chunks()
        whole = pa.concat_arrays([whole, new.dictionary_encode()])
        fits = len(whole.dictionary) <= np.iinfo(kind.index_type.to_pandas_dtype()).max
        index = kind.index_type if fits else pa.int32()
        both = pa.chunked_array([whole.cast(pa.dictionary(index, kind.value_type, kind.ordered))])
    elif kind == pa.string_view():  # Arrow cannot take from these
        plain = replaced(column.cast(pa.large_string()), rows, new.cast(pa.large_string()))
        return plain.cast(kind)
    else:
        both = pa.chunked_array([*column.chunks, new], kind)
    order = np.arange(len(column))
    order[list(rows)] = np.arange(len(column), len(both))
    return both.take(order)
