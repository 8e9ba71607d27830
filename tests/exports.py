"""Reading and filling a small export with no model."""

import csv
import io
from textwrap import dedent

from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.reader import Catalogue


def table(text, delimiter=","):
    return list(csv.reader(io.StringIO(dedent(text).strip("\n")), delimiter=delimiter))


class Export:
    def __init__(self, folder, text, remembered=None, name="export.csv", **layout):
        self.file = folder / name
        self.file.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        self.catalogue = Catalogue(self.file, Layout(**layout), remembered)
        rows = self.catalogue.numbered_rows()
        self._rows = [self.catalogue.product(row, n) if n else None for n, row in rows]
        self.products = {product.id: product for product in self._rows if product}

    def blanks(self):
        return {id_: list(product.blanks) for id_, product in self.products.items()}

    def saved_layout(self):
        return Layout(**self.catalogue.found_layout().to_saved())

    def _changes(self, values):
        for product in self._rows:
            wanted = values.get(product.id, {}) if product else {}
            yield {name: self.catalogue.labels.written(name, v) for name, v in wanted.items()}

    def filled(self, **values):
        """Return the rows of the file with these values, given by product id."""
        out = self.file.with_stem("filled")
        self.catalogue.write(out, self._changes(values))
        return table(out.read_text("utf-8"))

    def changes(self, suffix=".csv", **values):
        out = self.file.with_name("changes" + suffix)
        self.count = self.catalogue.write_changes(out, self._changes(values))
        return table(out.read_text("utf-8"), "," if suffix == ".csv" else "\t")
