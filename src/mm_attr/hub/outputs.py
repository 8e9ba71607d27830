"""Replacing only what we wrote and nobody has edited since, one run at a time."""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from mm_attr.catalogue.files import written_whole
from mm_attr.errors import InputError

RECORDS = ".mm-attr"
DECISIONS_SUFFIX = ".decisions.sqlite"


class Output:
    """A file that a run will write. `role` names its kind, and only that kind is replaced.

    A hidden database beside it has the digest of what we wrote, and is locked during a run.
    """

    _record: sqlite3.Connection
    _accepted: str | None = None

    def __init__(self, path: str | os.PathLike[str], role: str, overwrite: bool = False) -> None:
        self.path, self.role, self.overwrite = Path(path), role, overwrite
        self.target = self.path.resolve()  # a link stays a link
        self.home, self.record_name = self.target.parent, f"{self.target.name}.sqlite"

    def check_name(self) -> None:
        if self.target.is_dir() or not self.home.is_dir():
            raise InputError(f"Cannot write {self.path}. Give a file name in a folder that exists.")
        is_alias = self.target.suffix.lower() != self.path.suffix.lower()
        if is_alias or (self.target.exists() and not self.target.is_file()):
            raise InputError(f"{self.path} is not an ordinary file. Give the output another name.")
        if self.target.name.casefold().endswith(DECISIONS_SUFFIX):
            raise InputError(f"{self.path} is a name for decisions. Give the output another name.")

    def accept_edits(self) -> None:
        """Let the file be replaced as it is now, as the caller has kept what was put into it."""
        self._accepted = _digest(self.target)

    def _replaced_names(self, recorded: set[str]) -> set[str]:
        return {self.target.name}

    def check(self) -> None:
        """Refuse to go on if writing would lose someone's work."""
        rows = self._record.execute("SELECT name, digest FROM written WHERE role = ?", [self.role])
        ours = set(rows)
        ours |= {(name, self._accepted) for name, _ in ours}
        for name in [] if self.overwrite else self._replaced_names({name for name, _ in ours}):
            if (file := self.home / name).exists() and (name, _digest(file)) not in ours:
                cause = (
                    "has been edited since mm-attr wrote it"
                    if ours
                    else f"exists, and mm-attr has no record of writing it as a {self.role}"
                )
                raise InputError(
                    f"{self.path} {cause}. Choose another output, or replace it with --overwrite."
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        file = self.home / RECORDS / self.record_name
        new_folders = [folder for folder in file.parents if not folder.exists()]
        with ExitStack() as leaving:
            for folder in reversed(new_folders):
                leaving.callback(_remove_if_empty, folder)
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                self._record = sqlite3.connect(file, timeout=0, isolation_level=None)
                leaving.enter_context(closing(self._record))
                self._record.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                    "CREATE TABLE IF NOT EXISTS written (name, digest, role); COMMIT"
                )
            except (OSError, sqlite3.Error) as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                    raise InputError(
                        f"Another run is writing {self.path}. Wait for it, or choose another name."
                    ) from None
                cause = getattr(error, "strerror", None) or error
                raise InputError(f"Cannot write {self.path}: {cause} ({file.parent}).") from error
            try:
                yield
            finally:
                if not self._record.execute("SELECT 1 FROM written").fetchone():
                    self._record.close()
                    file.unlink(missing_ok=True)

    @contextmanager
    def _recording(self, files: Mapping[str, Path]) -> Iterator[None]:
        """The old and the new files are both ours until the swap is over, in case of a kill."""
        self.check()  # someone may have edited it during the run
        (last,) = self._record.execute("SELECT coalesce(max(rowid), 0) FROM written").fetchone()
        rows = [(name, _digest(file), self.role) for name, file in files.items()]
        self._record.executemany("INSERT INTO written VALUES (?, ?, ?)", rows)
        yield
        self._record.execute("DELETE FROM written WHERE rowid <= ?", [last])

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a temporary name, which becomes the output if all goes well."""
        scratch = self.home / RECORDS / f"{self.target.name}.partial"
        with ExitStack() as swapped:
            swapped.callback(shutil.rmtree, scratch, ignore_errors=True)  # with a killed run's
            with written_whole(self.target, scratch) as partial:
                yield partial
                swapped.enter_context(self._recording({self.target.name: partial}))


@contextmanager
def claimed(outputs: Iterable[Output | None], *inputs: object) -> Iterator[None]:
    """Hold outputs for a run. Refuse, before any work, those that cannot safely be written."""
    files = [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]
    held: list[Output] = []
    with ExitStack() as locks:
        for output in filter(None, outputs):
            output.check_name()
            if output.target.exists() and any(
                f.exists() and f.samefile(output.path) for f in files
            ):
                raise InputError(f"{output.path} is an input. Give the output another name.")
            if any(output.target == other.target for other in held):
                raise InputError(f"Two outputs are called {output.path}. Give one another name.")
            held.append(output)
        for output in held:
            locks.enter_context(output.locked())
            output.check()
        yield


def _digest(file: Path) -> str:
    with open(file, "rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
