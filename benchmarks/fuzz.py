"""Coverage-guided fuzzing of the parsers and patchers. Needs `pip install atheris`.

python benchmarks/fuzz.py delimited 600    # or json, xml, workbook, cells, shops

It stops at any exception but InputError, at a slow input, and at a patched file that does not
read back as the input with its changes. The input is saved, and `--replay FILE` runs it again.
`--corpus FOLDER` keeps the inputs that reach new code, so that a later run goes on from them.
"""

import io
import json
import logging
import random
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path

import atheris
import datasets  # noqa: F401  # before the instrumented imports, which would slow it down
import openpyxl
import typer
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.table import Table

with atheris.instrument_imports(include=["mm_attr.catalogue"]):
    from mm_attr.catalogue import cells
    from mm_attr.catalogue.formats import open_table
    from mm_attr.catalogue.reader import Catalogue
from mm_attr.catalogue.formats.base import is_empty
from mm_attr.catalogue.formats.workbook.table import WorkbookTable
from mm_attr.catalogue.layout import Layout
from mm_attr.errors import InputError
from mm_attr.schema.product import Product

SLOW_SECONDS = 5
MAX_INPUT_BYTES = 16_384
EXPECTED = ["id", "title", "colour"]
ADDED = "new_column"
VALUES = ["Red", "2012", "Navy, dark; a|b", '27"', '"Luna" blue', "é青😀", "<a & b]]>"]
ENCODINGS = ["utf-8", "utf-8", "cp932", "latin-1"]
PART_BREAK = b"\n--part--\n"

CSV = 'Spring\n\nid,title,colour\r\n1,"a, ""b""\nc",\n2,27" é,,\r3\n"4","d",""\n5,"e" f, '
OBJECTS = [
    '{"id":1,"title":"a \\ud83d \\"é\\"","price":19.90,"colour":null}',
    '{ "id" : 1e400, "colour": [],\n "tags": ["a", {"b": true}], "title": "" }',
    "{}",
]
ITEM = (
    "\n <title>a &amp; é&#x27;</title><g:title/><!-- b -->\n"
    " <g:colour a='>'><![CDATA[]]></g:colour>"
    "<g:image>1</g:image><g:image> </g:image><g:shipping><g:id>PT</g:id></g:shipping><?c d?>\n"
)
SEEDS = {
    "delimited": [
        *(CSV.replace(",", delimiter) for delimiter in ",;\t|"),
        'id\ttitle\tcolour\n1\t"a\t\n2\tb\t\n3\t30"\t\n4\t"c\n\td"\t\n',
    ],
    "json": ["\n".join(OBJECTS), "\ufeff[\n" + ",\n".join(OBJECTS) + "]"],
    "xml": [
        '<?xml version="1.0" encoding="UTF-8"?><rss xmlns:g="urn:g"><channel>'
        f"<item>{ITEM}</item><item><g:id>2</g:id></item><item/></channel></rss>",
        '<!DOCTYPE feed SYSTEM "a.dtd"><feed xmlns="http://www.w3.org/2005/Atom">'
        f'<entry xmlns:g="urn:g">{ITEM}</entry><entry><id xmlns="urn:g"/></entry></feed>',
    ],
    "shops": [
        "Handle,Title,Tags,Option1 Name,Option1 Value,Image Src,category,"
        'Colour (product.metafields.shopify.colour)\na,A,"b, c",Size,S,a.jpg,A > B,\n'
        "a,,,,M,b.jpg,,\nb,B,,Colour,Red,,,red; tan\nc,C,,,,,Uncategorized,",
        "ID,SKU,Name,Parent,category,Short description,Attribute 1 name,Attribute 1 value(s)\n"
        '1,a,A,,"A > B, C\\, D",e\\nf,Colour,"Red, Tan"\n2,b,B,a,,,Colour,Red\n3,c,C,,,,Size,S',
        "sku,name,category,base_image,additional_attributes,configurable_variations\n"
        'a,A,A/B\\/C,/a/b/ab.jpg,"size=S|M,colour=","sku=b,size=S|sku=c,size=M"\n'
        'b,B,,,"colour=Red,cost=1",\nd,D,,,"fit=""a,b""",',
        "id,title,item_group_id,colour,category\n1,A,a,Red/Tan,12\n2,B,a,,A > B",
    ],
    "cells": [
        "<p>a&nbsp;<b>b</b><script>c</script><![CDATA[d]]><!-- e --></p>\\n",
        "https://a.example/1.jpg, https://a.example/2,3.png | b.webp",
        "A > B\\, C, D/E \\/ F; G|H",
        '["A >> B", "C\\ud83d"]',
        '[{"name": "A", "url": "/a"}, {"name": "B"}]',
    ],
}


def check_round_trip(path: Path, data: bytes, choices: random.Random, encoding: str) -> None:
    path.write_bytes(data)
    out = path.with_stem("out")
    try:
        table = open_table(path, EXPECTED, encoding)
        rows = list(table.rows())
        table.write(out, [], ({} for _ in rows))
        assert contents(out) == contents(path), "A copy with no changes differs."
        added = [ADDED] * choices.randrange(2) if ADDED not in table.header else []
        changes = [pick_changes(row + [""] * len(added), choices) for row in rows]
        table.write(out, added, iter(changes))
    except InputError:
        return
    # Its own header may describe another sheet as well.
    sheet = table._entry.name if isinstance(table, WorkbookTable) else None
    patched = open_table(out, table.header, encoding, sheet)
    for row, change, found in zip(rows, changes, patched.rows(), strict=True):
        cells_found = by_column(patched.header, found)
        row = [change.get(index, cell) for index, cell in enumerate(row + [""] * len(added))]
        for column, cell in by_column(table.header + added, row).items():
            text = cells_found.pop(column, None)
            # In a column of lists, one value is written as a list of one.
            assert text in (cell, json.dumps([cell], ensure_ascii=False)), (column, cell, text)
        assert not cells_found, f"Cells appeared: {cells_found}"


def pick_changes(row: list[str], choices: random.Random) -> dict[int, str]:
    """Change some blanks of a product, and now and then a cell that has text."""
    chosen = [i for i, cell in enumerate(row) if choices.random() < (0.1 if cell.strip() else 0.5)]
    return {} if is_empty(row) else {index: choices.choice(VALUES) for index in chosen}


def by_column(header: list[str], row: list[str]) -> dict[tuple[str, int], str]:
    """JSON and XML list their columns as they first occur, so filling can change the order."""
    filled = ((index, cell) for index, cell in enumerate(row) if cell)
    return {(header[i], header[:i].count(header[i])): cell for i, cell in filled}


def contents(path: Path) -> object:
    if path.suffix != ".xlsx":
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def fuzz_text(path: Path, data: bytes) -> None:
    choices = random.Random(zlib.crc32(data))
    check_round_trip(path, data, choices, choices.choice(ENCODINGS))


def workbook_parts() -> dict[str, bytes]:
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["Spring"], [*EXPECTED, "year"], [1, "a & é", None, 2012], [2, "=B3", "Red"], [3]):
        workbook.active.append(row)
    workbook.active["C3"].number_format = "000"
    workbook.active.merge_cells("A1:B1")
    workbook.active["D4"], workbook.active["D5"] = date(2024, 3, 1), ArrayFormula("D5", "=C3:C4")
    workbook.active.add_table(Table(displayName="Products", ref="A2:D5"))
    workbook.create_sheet("Notes").append(["=Sheet!C3"])
    workbook.create_sheet("Old").sheet_state = "hidden"
    workbook.save(saved)
    with zipfile.ZipFile(saved) as archive:
        names = [name for name in archive.namelist() if not name.startswith(("doc", "xl/theme"))]
        return {name: archive.read(name) for name in names}


def fuzz_workbook(path: Path, parts: dict[str, bytes], data: bytes) -> None:
    """The input is a part's name and its content, as a zip's checksums would stop any mutation."""
    name, found, content = data.partition(PART_BREAK)
    archive = zipped(parts | {name.decode("latin-1"): content}) if found else data
    check_round_trip(path, archive, random.Random(zlib.crc32(data)), "utf-8")


def zipped(parts: dict[str, bytes]) -> bytes:
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name[:100] or "x"), content, zipfile.ZIP_DEFLATED)
    return saved.getvalue()


def fuzz_cells(data: bytes) -> None:
    text = data.decode(errors="replace")
    # A piece that is repeated many times shows up any work that grows faster than the cell.
    for cell in (text, text[:4] + text[4:12] * 5000) if len(text) < 16 else (text,):
        with suppress(InputError):
            read_cell(cell)


def read_cell(cell: str) -> None:
    style = cells.PathStyle.detect([cell])
    texts = [cells.plain_text(cell), *cells.split_photos(cell), *map(style.write, style.read(cell))]
    texts += [value for separator in ",;|" for value in cells.split_list(cell, separator)]
    "".join(texts).encode()  # a lone surrogate would fail in the tokeniser


def fuzz_shops(path: Path, data: bytes) -> None:
    """Fill each blank colour, wherever the shop keeps it. Nothing else about a product changes."""

    def products(catalogue: Catalogue) -> list[Product | None]:
        return [catalogue.product(row, n) if n else None for n, row in catalogue.numbered_rows()]

    path.write_bytes(data)
    model, out = Layout(["colour"], "category"), path.with_stem("out")
    try:
        before = products(source := Catalogue(path, Layout(), model))
        changes = [{"colour": "teal"} if p and "colour" in p.blanks else {} for p in before]
        source.write(out, changes)
    except InputError:
        return
    with suppress(InputError):
        source.write_changes(path.with_stem("changes"), changes)
    filled = Catalogue(out, Layout(shop=source.shop.name or "none"), model)
    if filled.table.header != source.shop.header:  # a copy of the header, once filled, outranks it
        return
    for old, change, new in zip(before, changes, products(filled), strict=True):
        if old and new:
            labels = {**old.labels, **{name: [value] for name, value in change.items()}}
            assert (new.id, new.text, new.labels) == (old.id, old.text, labels), (old, new)
        assert bool(old) == bool(new), (old, new)


def prepare(target: str, folder: Path) -> tuple[Callable[[bytes], None], list[bytes]]:
    if target == "workbook":
        parts = workbook_parts()
        seeds = [name.encode() + PART_BREAK + content for name, content in parts.items()]
        return partial(fuzz_workbook, folder / "in.xlsx", parts), [*seeds, zipped(parts)]
    if target not in SEEDS:
        raise typer.BadParameter(f"The target is one of workbook, {', '.join(SEEDS)}.")
    path = folder / ("in.csv" if target in ("delimited", "shops") else f"in.{target}")
    seeds = [seed.encode() for seed in SEEDS[target]]
    checks = {"cells": fuzz_cells, "shops": partial(fuzz_shops, path)}
    return checks.get(target, partial(fuzz_text, path)), seeds


def main(
    target: str, seconds: int, seed: int = 1, replay: Path | None = None, corpus: Path | None = None
) -> None:
    logging.disable()
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{target}-"))
    check, seeds = prepare(target, folder)
    if replay:
        return check(replay.read_bytes())
    (corpus := corpus or folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(seeds):
        (corpus / str(number)).write_bytes(data)
    options = {"max_total_time": seconds, "timeout": SLOW_SECONDS, "max_len": MAX_INPUT_BYTES}
    flags = [f"-{name}={value}" for name, value in (options | {"seed": seed}).items()]
    flags += [f"-artifact_prefix={folder}/", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], lambda data: check(data))
    return atheris.Fuzz()


if __name__ == "__main__":
    typer.run(main)
