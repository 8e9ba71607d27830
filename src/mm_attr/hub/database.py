"""One transaction on an SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mm_attr.errors import InputError


@contextmanager
def transaction(
    file: Path, failure: str, cure: str = "", lock_seconds: float = 30
) -> Iterator[sqlite3.Connection]:
    """Commit at the end, or not at all. SQLite's error is quoted between `failure` and `cure`.

    A connection costs little, and this way none is carried into another thread or a fork.
    """
    try:
        with closing(sqlite3.connect(file, timeout=lock_seconds)) as database, database:
            yield database
    except sqlite3.DatabaseError as error:
        raise InputError(f"{failure}: {error}. {cure}".strip()) from error
