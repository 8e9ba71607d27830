"""A table's column names, which is all that a format and a shop share."""

from pathlib import Path

from mm_attr.errors import InputError


def column_key(name: str) -> str:
    """Column names match whatever their letter case and the spaces around them."""
    return name.strip().casefold()


class Columns:
    path: Path
    header: list[str]

    def find(self, name: str) -> int | None:
        """Return a column's index. An exact spelling wins over one that differs in case."""
        exact = [i for i, cell in enumerate(self.header) if cell == name]
        found = exact or [i for i, c in enumerate(self.header) if column_key(c) == column_key(name)]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns called {name!r}. Rename one.")
        return found[0] if found else None

    def require(self, name: str) -> int:
        index = self.find(name)
        if index is None:
            raise self.absent_error(name)
        return index

    def absent_error(self, name: str) -> InputError:
        columns = ", ".join(repr(cell[:40]) for cell in self.header)
        return InputError(f"{self.path} has no column {name!r}. Its columns are {columns}.")
