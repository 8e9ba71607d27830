"""Files with one JSON object a line."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from mm_attr.catalogue.files import open_text, read_lines
from mm_attr.catalogue.formats import base
from mm_attr.errors import InputError


class JsonLinesTable(base.Table):
    suffixes = (".jsonl", ".ndjson", ".json")
    is_text = True

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        self.path, self.encoding = path, encoding
        self.types: dict[str, set[type]] = defaultdict(set)
        for _, record in self._records():
            for name, value in record.items():
                self.types[name].add(type(value))
        self.header = list(self.types)
        if not self.header:
            raise self.empty_error()

    def _records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for number, line in enumerate(read_lines(self.path, self.encoding), start=1):
            try:
                record = json.loads(line) if line.strip() else {}
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{self.path}, line {number}, is not a JSON object. Write one product a line."
                )
            yield line, record

    def rows(self) -> Iterator[list[str]]:
        for _, record in self._records():
            yield [base.cell_text(record.get(name)) for name in self.header]

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        names = [*self.header, *added]
        with open_text(out, "w", self.encoding) as file:
            for (line, record), cells in zip(self._records(), changes, strict=False):
                for index, text in cells.items():
                    record[names[index]] = base.typed_like(text, self.types[names[index]])
                ending = line[len(line.rstrip("\r\n")) :]
                file.write(json.dumps(record, ensure_ascii=False) + ending if cells else line)
