"""How a column writes several values in one cell."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mm_attr.catalogue.cells import json_strings
from mm_attr.catalogue.shops.fields import Field


@dataclass(frozen=True)
class ListStyle:
    """`joiner` is the separator with its spaces. `is_json` columns hold `["a", "b"]`."""

    joiner: str
    is_json: bool

    @classmethod
    def detect(cls, field: Field, cells: Iterable[str]) -> ListStyle:
        """Follow most of the column's cells, and else its shop."""
        separator = field.separator or ""
        spaced = re.compile(rf" ?(?<!\\){re.escape(separator)} ?")
        joiners: Counter[str] = Counter()
        is_json: Counter[bool] = Counter()
        for cell in cells:
            is_json[is_list := json_strings(cell) is not None] += 1
            if separator and not is_list and (found := spaced.search(cell)):
                joiners[found[0]] += 1
        usual = separator + " " * field.is_spaced
        joiner = max(sorted(joiners), key=joiners.__getitem__, default=usual)
        return cls(joiner, field.takes_json and is_json[True] > is_json[False])

    def join(self, field: Field, members: Sequence[str], is_path: bool) -> str:
        """Make one cell of members that are each spelt as a cell of their own."""
        if not self.is_json:
            return field.join(members, self.joiner)
        items = [i for m in members for i in json_strings(m) or field.values(m, is_path)]
        return json.dumps(items, ensure_ascii=False)
