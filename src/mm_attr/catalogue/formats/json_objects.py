"""JSON files with an object for each product: one a line, or all in one array."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from mm_attr.catalogue.files import without_surrogates
from mm_attr.catalogue.formats import base
from mm_attr.catalogue.formats.json_records import Member, Record, Records, members
from mm_attr.catalogue.formats.patching import Edit, is_encodable, write_patched

ESCAPED_NON_ASCII = re.compile(r"\\u(?!00[0-7])")
ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class JsonTable(base.Table):
    suffixes = (".jsonl", ".ndjson", ".json")
    is_text = True

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, sheet: str | None
    ) -> None:
        self.path, self.encoding = path, encoding
        self.types: dict[str, list[type]] = defaultdict(list)
        is_ascii, has_escapes = True, False
        for _, _, source, values in Records(path, encoding):
            for key, value in values.items():
                if type(value) not in self.types[key]:
                    self.types[key].append(type(value))
            base.check_column_count(len(self.types), path)
            is_ascii = is_ascii and source.isascii()
            has_escapes = has_escapes or bool(ESCAPED_NON_ASCII.search(source))
        self.escapes_non_ascii = is_ascii and has_escapes
        self.keys = list(self.types)
        self.header = list(map(without_surrogates, self.keys))
        if not self.header:
            raise self.empty_error()

    def rows(self) -> Iterator[list[str]]:
        for line, _, source, values in Records(self.path, self.encoding):
            row = [v if type(v) is str else base.cell_text(v) for v in map(values.get, self.keys)]
            base.check_cell_lengths(row, self.path, line)
            yield list(map(without_surrogates, row)) if ESCAPED_SURROGATE.search(source) else row

    def write(self, out: Path, added: Sequence[str], changes: base.Changes) -> None:
        keys = [*self.keys, *added]
        edits = (
            (record.offset + start, record.offset + end, text)
            for record, cells in base.with_changes(Records(self.path, self.encoding), changes)
            if cells
            for start, end, text in self._edits(record, {keys[i]: cells[i] for i in sorted(cells)})
        )
        write_patched(self.path, out, self.encoding, edits)

    def _edits(self, record: Record, cells: Mapping[str, str]) -> list[Edit]:
        present = list(members(record.source))
        by_key = {member.key: member for member in present}  # of two alike, the last is read
        comma, colon = _separators(record.source, present)
        edits, new = [], []
        for key, text in cells.items():
            value = self._spell(base.typed_like(text, self.types.get(key, ())), comma, colon)
            if member := by_key.get(key):
                edits.append((member.value_start, member.end, value))
            else:
                new.append(self._spell(key, comma, colon) + colon + value)
        if new:
            end = present[-1].end if present else 1
            edits.append((end, end, comma * bool(present) + comma.join(new)))
        return sorted(edits)

    def _spell(self, value: object, comma: str, colon: str) -> str:
        separators = ("," if comma == "," else ", ", colon)  # a list stays on one line
        text = json.dumps(value, ensure_ascii=False, separators=separators)
        if text.isascii() or (not self.escapes_non_ascii and is_encodable(text, self.encoding)):
            return text
        return json.dumps(value, separators=separators)


def _separators(source: str, present: Sequence[Member]) -> tuple[str, str]:
    """Return the comma and the colon of an object's last member, with their spaces."""
    if not present:
        return ", ", ": "
    last = present[-1]
    colon = source[last.key_end : last.value_start]
    if len(present) > 1:
        return source[present[-2].end : last.start], colon
    return "," + (source[1 : last.start] or " " * colon.endswith(" ")), colon
