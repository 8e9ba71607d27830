"""The hidden folder in which a fill keeps its results until the output is whole."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mm_attr.catalogue.files import written_whole


@dataclass(frozen=True)
class Workspace:
    """Numbered chunks of results. Another `identity` starts afresh, and sees none of them."""

    out: Path
    identity: str

    @property
    def folder(self) -> Path:
        return self.out.with_name(f".{self.out.name}.progress") / self.identity

    def file(self, number: int) -> Path:
        return self.folder / f"{number}.jsonl"

    def has(self, number: int, key: str) -> bool:
        """Say whether a chunk is saved, with this `key` for whatever else it depends on."""
        with suppress(FileNotFoundError), open(self.file(number), encoding="ascii") as file:
            return file.readline().strip() == key
        return False

    def save(self, number: int, key: str, results: list[Any]) -> None:
        with written_whole(self.file(number), self.folder) as partial:
            partial.write_text(f"{key}\n{json.dumps(results)}", encoding="ascii")

    def results(self, chunks: int) -> Iterator[Any]:
        for number in range(chunks):
            yield from json.loads(self.file(number).read_bytes().partition(b"\n")[2])

    def remove(self) -> None:
        """Remove every run's results for this output."""
        shutil.rmtree(self.folder.parent, ignore_errors=True)
