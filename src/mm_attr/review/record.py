"""What fills have written and what people have answered, on disk."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import StrEnum
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from mm_attr.hub.database import transaction
from mm_attr.review.placing import Identity

TABLES = (
    "answers (number INTEGER PRIMARY KEY AUTOINCREMENT, step INTEGER, reviewer TEXT, product TEXT, "
    "attribute TEXT, kind TEXT, value TEXT, replaces TEXT, is_check INTEGER)",
    "products (id TEXT PRIMARY KEY, title TEXT) WITHOUT ROWID",
    "written (id TEXT, title TEXT, attribute TEXT, value TEXT, "
    "PRIMARY KEY (id, title, attribute, value)) WITHOUT ROWID",
    "settled (key TEXT, attribute TEXT, value TEXT, confidence REAL, "
    "PRIMARY KEY (key, attribute)) WITHOUT ROWID",
    "typed (line TEXT PRIMARY KEY) WITHOUT ROWID",
    "last_fill (lines INTEGER, precision REAL)",
)
# Format 1 kept one decision for each cell.
FIRST_FORMAT = (
    "SELECT number, number, '', json_array(id, '', '', 0, product), attribute, "
    "iif(value IS NULL, 'skipped', 'decided'), coalesce(value, ''), '', 0 FROM decisions"
)


class Kind(StrEnum):
    DECIDED = "decided"  # with no value, the attribute does not apply
    SKIPPED = "skipped"
    REJECTED = "rejected"  # the value is wrong, and the right one is still to be found
    HELD = "held"  # typed into the review file, and not a value that the attribute has


class Answer(NamedTuple):
    """One thing that a person said of one cell. Those of one `step` are undone together.

    `replaces` is what the cell held. `is_check` says that it was drawn for a spot check.
    """

    product: Identity
    attribute: str
    kind: Kind
    value: str
    replaces: str = ""
    is_check: bool = False
    reviewer: str = ""
    step: int = 0
    number: int = 0


class Written(NamedTuple):
    id: str
    title: str
    attribute: str
    value: str


class DecisionRecord:
    """Each change is on disk when its call returns."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def _connect(self) -> AbstractContextManager[Connection]:
        return transaction(self.file, f"Cannot use the review's record {self.file}")

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        with self._connect() as database:
            database.execute("BEGIN IMMEDIATE")
            for table in TABLES:
                database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            if _has(database, "decisions"):
                database.execute(f"INSERT INTO answers {FIRST_FORMAT}")
                database.execute("DROP TABLE decisions")
            yield database

    def _read(self, table: str, query: str = "") -> list[Any]:
        """Reading makes no file and no table, as the folder may be someone else's."""
        if not self.file.exists():
            return []
        with self._connect() as database:
            exists = _has(database, table)
            return database.execute(query or f"SELECT * FROM {table}").fetchall() if exists else []

    def answers(self) -> list[Answer]:
        """Oldest first."""
        rows = self._read("decisions", FIRST_FORMAT) or self._read("answers")
        products = {row[3]: Identity(*json.loads(row[3])) for row in rows}
        return [
            Answer(products[who], name, Kind(kind), value, old, bool(check), reviewer, step, number)
            for number, step, reviewer, who, name, kind, value, old, check in sorted(rows)
        ]

    def version(self) -> object:
        """Something that changes whenever the answers do, in any process."""
        return self._read("answers", "SELECT count(*), max(number) FROM answers")

    def products(self) -> list[tuple[str, str]]:
        """The id and the title's key of each product that had blanks."""
        return self._read("products")

    def written(self) -> list[Written]:
        return list(map(Written._make, self._read("written")))

    def settled(self) -> list[tuple[str, str, str, float]]:
        """The product's key, attribute, value and confidence of each cell that became sure."""
        return self._read("settled")

    def typed(self) -> set[str]:
        return {line for (line,) in self._read("typed")}

    def review_lines(self) -> int | None:
        return next((lines for lines, _ in self._read("last_fill")), None)

    def precision(self) -> float | None:
        return next((precision for _, precision in self._read("last_fill")), None)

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
    def filling(
        self, precision: float
    ) -> Iterator[Callable[[str, str, Mapping[str, str], int], None]]:
        """Yield a function that notes a product's id, title's key, written values and lines."""
        total = 0

        def note(id_: str, title: str, values: Mapping[str, str], lines: int) -> None:
            nonlocal total
            total += lines
            if not database.execute(
                "SELECT 1 FROM products WHERE id = ? AND title = ?", (id_, title)
            ).fetchone():
                database.execute("REPLACE INTO products VALUES (?, ?)", (id_, title))
            _note_written(database, (Written(id_, title, *each) for each in values.items()))

        with self._gone_on_failure(), self._changing() as database:
            yield note
            for table in ("settled", "typed", "last_fill"):  # those were of the old files
                database.execute(f"DELETE FROM {table}")
            database.execute("INSERT INTO last_fill VALUES (?, ?)", [total, precision])

    def note_written(self, cells: Iterable[Written]) -> None:
        with self._changing() as database:
            _note_written(database, cells)

    def add(
        self, answers: Sequence[Answer], unsettled: Iterable[str] = (), typed: Iterable[str] = ()
    ) -> list[Answer]:
        """Save one step, and return it numbered. `unsettled` has the keys of its products."""
        with self._changing() as database:
            saved: list[Answer] = []
            for each in answers:
                step, product = saved[0].step if saved else None, json.dumps(each.product)
                values = step, each.reviewer, product, *each[1:6]
                query = "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
                number = database.execute(query, values).lastrowid or 0
                saved.append(each._replace(step=step or number, number=number))
            for first in saved[:1]:
                database.execute("UPDATE answers SET step = number WHERE number = ?", [first.step])
            _unsettle(database, unsettled)
            database.executemany("INSERT OR IGNORE INTO typed VALUES (?)", zip(typed))
        return saved

    def remove(self, answers: Iterable[Answer], unsettled: Iterable[str]) -> None:
        with self._changing() as database:
            numbers = ([each.number] for each in answers)
            database.executemany("DELETE FROM answers WHERE number = ?", numbers)
            _unsettle(database, unsettled)

    def settle(self, keys: Iterable[str], cells: Iterable[tuple[str, str, str, float]]) -> None:
        """Replace these products' settled cells."""
        with self._changing() as database:
            _unsettle(database, keys)
            database.executemany("INSERT INTO settled VALUES (?, ?, ?, ?)", cells)


def _has(database: Connection, table: str) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone())


def _note_written(database: Connection, cells: Iterable[Written]) -> None:
    database.executemany("INSERT OR IGNORE INTO written VALUES (?, ?, ?, ?)", cells)


def _unsettle(database: Connection, keys: Iterable[str]) -> None:
    database.executemany("DELETE FROM settled WHERE key = ?", zip(keys))
