"""The products of an index and the cells that filter them, in SQLite."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mm_attr.catalogue.columns import column_key
from mm_attr.errors import InputError
from mm_attr.hub.database import transaction
from mm_attr.schema.product import Product, only_photo
from mm_attr.schema.values import fold, path_nodes

TABLES = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT)",
    "CREATE TABLE products (row INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, product TEXT)",
    "CREATE TABLE cells (key INTEGER, row INTEGER, PRIMARY KEY (key, row)) WITHOUT ROWID",
)

Where = Mapping[str, str | Sequence[str]]


class ProductTable:
    """One transaction. `facts` holds JSON values about the whole index."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    @classmethod
    @contextmanager
    def open(cls, file: Path, write: bool = False) -> Iterator[ProductTable]:
        """A writer's changes appear together at its end, or not at all."""
        with transaction(file, f"Cannot use the index {file.parent}") as database:
            database.execute("PRAGMA cache_spill = OFF")  # readers go on until the commit
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield cls(database)

    def create(self) -> None:
        for statement in TABLES:
            self.database.execute(statement)

    def facts(self) -> dict[str, Any]:
        return {n: json.loads(v) for n, v in self.database.execute("SELECT * FROM facts")}

    def record(self, **facts: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in facts.items()]
        self.database.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    def ids(self) -> list[str]:
        return [id_ for (id_,) in self.database.execute("SELECT id FROM products")]

    def insert(self, product: Product) -> int:
        image = os.fspath(product.photo) if isinstance(product.photo, str | os.PathLike) else None
        image = image if not image or "://" in image else os.path.abspath(image)
        saved = {"id": product.id, "text": product.text, "image": image, "cells": product.cells}
        values = product.id, json.dumps(saved | {"hides_photo": product.hides_photo})
        row = self.database.execute("INSERT INTO products VALUES (NULL, ?, ?)", values).lastrowid
        self.database.executemany(
            "INSERT INTO cells VALUES (?, ?)", ((key, row) for key in _keys(product.cells))
        )
        return row or 0

    def delete(self, ids: Iterable[str]) -> list[int]:
        """Return the rows of those that were there."""
        rows = []
        for id_ in ids:
            query = "DELETE FROM products WHERE id = ? RETURNING row, product"
            for row, product in self.database.execute(query, (id_,)).fetchall():
                pairs = ((key, row) for key in _keys(json.loads(product)["cells"]))
                self.database.executemany("DELETE FROM cells WHERE key = ? AND row = ?", pairs)
                rows.append(row)
        return rows

    def _select(self, condition: str, *values: object) -> list[Product]:
        found = self.database.execute(f"SELECT product FROM products WHERE {condition}", values)
        saved = (json.loads(product) for (product,) in found)
        return [
            Product(
                p["id"],
                p["text"],
                only_photo(p["image"]),
                cells=p["cells"],
                hides_photo=p.get("hides_photo", False),
            )
            for p in saved
        ]

    def at(self, row: int) -> Product:
        return self._select("row = ?", row)[0]

    def find(self, id_: str) -> Product | None:
        return next(iter(self._select("id = ?", id_)), None)

    def sample(self, size: int) -> list[Product]:
        return self._select("row % ((SELECT count(*) FROM products) / ? + 1) = 0", size)

    def matching(self, where: Where) -> np.ndarray:
        """Return the rows that have, in each of these columns, one of its values."""
        columns, clauses, keys = self.facts()["columns"], [], []
        for column, wanted in where.items():
            if column_key(column) not in map(column_key, columns):
                raise InputError(
                    f"The index has no column {column!r}. It has: {', '.join(columns)}."
                )
            values = [wanted] if isinstance(wanted, str) else wanted
            keys += [_key(column, (_nodes(value) or [""])[-1]) for value in values]
            clauses.append(
                f"SELECT DISTINCT row FROM cells WHERE key IN ({','.join('?' * len(values))})"
            )
        found = self.database.execute(" INTERSECT ".join(clauses), keys)
        return np.fromiter((row for (row,) in found), np.int64)


def _nodes(value: str) -> list[str]:
    return path_nodes(value) if ">" in value and "<" not in value else [value]


def _keys(cells: Mapping[str, str]) -> set[int]:
    """A path also matches each of its ancestors."""
    return {_key(column, node) for column, value in cells.items() for node in _nodes(value)}


def _key(column: str, value: str) -> int:
    cell = f"{column_key(column)}\0{fold(value)}".encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(cell, digest_size=8).digest(), signed=True)
