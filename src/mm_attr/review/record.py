"""The decisions that people have made, on disk."""

from pathlib import Path
from typing import Any

from mm_attr.hub.database import transaction


class DecisionRecord:
    """Each change is on disk when its call returns. A value of None skips the cell."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._run(
            "CREATE TABLE IF NOT EXISTS decisions (number INTEGER PRIMARY KEY, product TEXT, "
            "id TEXT, attribute TEXT, value TEXT, UNIQUE (product, attribute))"
        )

    def _run(self, statement: str, *values: str | None) -> list[Any]:
        with transaction(self.file, f"Cannot keep decisions in {self.file}") as database:
            return database.execute(statement, values).fetchall()

    def rows(self) -> list[tuple[str, str, str, str | None]]:
        """Each decision's product key, id, attribute and value, oldest first."""
        return self._run("SELECT product, id, attribute, value FROM decisions ORDER BY number")

    def add(self, key: str, id_: str, attribute: str, value: str | None) -> None:
        self._run("REPLACE INTO decisions VALUES (NULL, ?, ?, ?, ?)", key, id_, attribute, value)

    def undo(self) -> None:
        self._run("DELETE FROM decisions WHERE number = (SELECT max(number) FROM decisions)")

    def forget_skips(self) -> None:
        self._run("DELETE FROM decisions WHERE value IS NULL")
