"""What fills have written and what people have decided, on disk."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from mm_attr.catalogue.files import digest
from mm_attr.hub.database import transaction
from mm_attr.schema.product import TEXT_SEPARATOR
from mm_attr.schema.values import fold

TABLES = (
    "decisions (number INTEGER PRIMARY KEY, product TEXT, id TEXT, attribute TEXT, value TEXT, "
    "UNIQUE (product, attribute))",
    "products (id TEXT PRIMARY KEY, title TEXT) WITHOUT ROWID",
    "written (id TEXT, title TEXT, attribute TEXT, value TEXT, "
    "PRIMARY KEY (id, title, attribute, value)) WITHOUT ROWID",
)


class Written(NamedTuple):
    id: str
    title: str
    attribute: str
    value: str


def title_key(text: str) -> str:
    """Recognise a product whose id has changed, without keeping its text."""
    title = fold(text.partition(TEXT_SEPARATOR)[0])
    return title and digest(title)[:16]


class DecisionRecord:
    """Each change is on disk when its call returns. A decision of None skips the cell."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def _connect(self) -> AbstractContextManager[Connection]:
        return transaction(self.file, f"Cannot use the review's record {self.file}")

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        with self._connect() as database:
            for table in TABLES:
                database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            yield database

    def _read(self, columns: str, table: str, order: str = "") -> list[Any]:
        """Reading makes no file and no table, as the folder may be someone else's."""
        if not self.file.exists():
            return []
        with self._connect() as database:
            exists = database.execute(
                "SELECT 1 FROM sqlite_master WHERE name = ?", [table]
            ).fetchone()
            return (
                database.execute(f"SELECT {columns} FROM {table} {order}").fetchall()
                if exists
                else []
            )

    def _run(self, statement: str, *values: str | None) -> None:
        with self._changing() as database:
            database.execute(statement, values)

    def rows(self) -> list[tuple[str, str, str, str | None]]:
        """Each decision's product key, id, attribute and value, oldest first."""
        return self._read("product, id, attribute, value", "decisions", "ORDER BY number")

    def products(self) -> list[tuple[str, str]]:
        """The id and the title's key of each product that had blanks."""
        return self._read("id, title", "products")

    def written(self) -> list[Written]:
        return list(map(Written._make, self._read("id, title, attribute, value", "written")))

    @contextmanager
    def _gone_on_failure(self) -> Iterator[None]:
        """A first fill that fails leaves nothing behind."""
        is_new = not self.file.exists()
        try:
            yield
        except BaseException:
            if is_new:
                self.file.unlink(missing_ok=True)
            raise

    @contextmanager
    def filling(self) -> Iterator[Callable[[str, str, dict[str, str]], None]]:
        """Yield a function that notes a product's id, title's key and written values."""
        with self._gone_on_failure(), self._changing() as database:

            def note(id_: str, title: str, values: dict[str, str]) -> None:
                if not database.execute(
                    "SELECT 1 FROM products WHERE id = ? AND title = ?", (id_, title)
                ).fetchone():
                    database.execute("REPLACE INTO products VALUES (?, ?)", (id_, title))
                cells = ((id_, title, *each) for each in values.items())
                database.executemany("INSERT OR IGNORE INTO written VALUES (?, ?, ?, ?)", cells)

            yield note

    def add(self, key: str, id_: str, attribute: str, value: str | None) -> None:
        self._run("REPLACE INTO decisions VALUES (NULL, ?, ?, ?, ?)", key, id_, attribute, value)

    def undo(self) -> None:
        self._run("DELETE FROM decisions WHERE number = (SELECT max(number) FROM decisions)")

    def forget_skips(self) -> None:
        self._run("DELETE FROM decisions WHERE value IS NULL")
