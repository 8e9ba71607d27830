"""Reading and patching a text table with no model, and the files for property tests."""

import gzip
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st

from mm_attr.catalogue.formats import open_table

seeded = settings(max_examples=100, derandomize=True, database=None, deadline=None)
# The byte-order mark and codec that make a file, and the --encoding that reads it.
unicode_encodings = st.sampled_from(
    [
        ("", "utf-8", "utf-8"),
        ("\ufeff", "utf-8", "utf-8"),
        ("", "utf-8", "utf-8-sig"),
        ("\ufeff", "utf-16-le", "utf-16"),
        ("\ufeff", "utf-16-be", "utf-16"),
        ("\ufeff", "utf-32-be", "utf-32"),
        ("", "gb18030", "gb18030"),
    ]
)


def texts(*pieces, min_size=0):
    return st.lists(st.sampled_from(pieces), min_size=min_size, max_size=4).map("".join)


def patch(name, content, changes=(), added=(), encoding="utf-8"):
    """Return a file's header and rows, and its content after `changes`, as text if it was text."""
    data = content.encode() if isinstance(content, str) else content
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, name), Path(folder, f"out-{name}")
        source.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        table = open_table(source, ["title"], encoding)
        rows = [table.header, *table.rows()]
        table.write(out, added, iter(changes))
        written = gzip.decompress(out.read_bytes()) if name.endswith(".gz") else out.read_bytes()
    return rows, written.decode() if isinstance(content, str) else written
