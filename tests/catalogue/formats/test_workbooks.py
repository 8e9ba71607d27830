"""Workbooks, written by hand or by openpyxl, and read back by openpyxl."""

import re
import tracemalloc
from datetime import date, datetime, time, timedelta
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.styles import Font
from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.table import Table

from mm_attr.catalogue.formats import open_table
from mm_attr.errors import InputError

EXPECTED = ["id", "title", "colour", "type"]
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = "http://schemas.openxmlformats.org/package/2006"
TYPES = "application/vnd.openxmlformats-officedocument.spreadsheetml"
SHEET, BOOK = "xl/worksheets/sheet1.xml", "xl/workbook.xml"
PRODUCTS = [["id", "title", "colour"], [1, "red dress", "Red"], [2, "navy skirt", None]]


def text(value, reference=""):
    return f'<c{reference and f" r={reference!r}"} t="inlineStr"><is><t>{value}</t></is></c>'


HEADER = f"<row>{text('title')}{text('colour')}</row>"


def by_hand(path, rows, after="", strings="", prefix="", parts=None):
    """A workbook with no more than it needs, around the XML of its rows."""
    sheet = f"<worksheet><sheetData>{rows}</sheetData>{after}</worksheet>"
    if prefix:
        sheet = re.sub(r"<(/?)(?=\w)", rf"<\1{prefix}:", sheet)
    link = '<Relationship Id="{0}" Type="' + LINKS + '/{0}" Target="{1}"/>'
    links = f'<Relationships xmlns="{PACKAGE}/relationships">{{}}</Relationships>'
    contents = {
        "[Content_Types].xml": f'<Types xmlns="{PACKAGE}/content-types">'
        f'<Override PartName="/{BOOK}" ContentType="{TYPES}.sheet.main+xml"/>'
        f'<Override PartName="/xl/sharedStrings.xml" ContentType="{TYPES}.sharedStrings+xml"/>'
        "</Types>",
        "_rels/.rels": links.format(link.format("officeDocument", BOOK)),
        BOOK: f'<workbook xmlns="{MAIN}" xmlns:r="{LINKS}"><sheets>'
        '<sheet name="Products" sheetId="1" r:id="worksheet"/></sheets><extLst/></workbook>',
        "xl/_rels/workbook.xml.rels": links.format(
            link.format("worksheet", f"/{SHEET}")
            + link.format("sharedStrings", "sharedStrings.xml")
        ),
        "xl/sharedStrings.xml": f'<sst xmlns="{MAIN}">{strings}</sst>',
        SHEET: sheet.replace(">", f' xmlns{prefix and ":" + prefix}="{MAIN}">', 1),
    }
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in (contents | (parts or {})).items():
            archive.writestr(name, content)
    return path


def book(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


def saved(workbook, path):
    workbook.calculation.fullCalcOnLoad = None  # as Excel saves it
    workbook.save(path)
    return path


def parts_of(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def changed_parts(source, out):
    before, after = parts_of(source), parts_of(out)
    assert list(before) == list(after)
    return {name for name in before if before[name] != after[name]}


def fill(source, changes, added=(), sheet=None):
    out = source.with_stem("filled")
    open_table(source, EXPECTED, sheet=sheet).write(out, added, iter(changes))
    return out


def rows_of(path, sheet=None):
    table = open_table(path, EXPECTED, sheet=sheet)
    return [table.header, *table.rows()]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.xlsx"


CELLS = [  # the XML after a cell's name, and the text that it holds
    (None, ""),
    ("/>", ""),
    (" ></c >", ""),
    (' t="s"><v>0</v></c>', "red & navy"),
    (' t="s"><v>1</v></c>', "  "),
    (' t="inlineStr"><is><r><t>é</t></r><r><t><![CDATA[</c>]]></t></r></is></c>', "é</c>"),
    ("><!-- </row> --><v>2012.0</v></c>", "2012"),
    (' t="b"><v>0</v></c>', "False"),
]
STRINGS = '<si><t>red &amp; navy</t><rPh sb="0" eb="1"><t>x</t></rPh></si><si><t>  </t></si>'
NEW_TEXTS = st.text(st.characters(codec="utf-8"), min_size=1, max_size=6).filter(str.strip)
NEW_TEXTS |= st.sampled_from(["=1+1", " a\r\nb ", "_x0041_", "_x0041\x01", "007", "12", "<&]]>"])
ROW = st.tuples(
    st.sampled_from(["", "<row/>", "gap"]),
    st.booleans(),
    st.lists(st.sampled_from(CELLS), min_size=3, max_size=3),
    st.dictionaries(st.integers(1, 4), NEW_TEXTS),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=120)
@given(rows=st.lists(ROW, max_size=4), prefix=st.sampled_from(["", "x"]))
def test_only_the_filled_cells_differ(tmp_path_factory, rows, prefix):
    names = ["title", "colour", "type", "notes"]
    xml, number, wanted, kept = f"<row>{''.join(map(text, names))}</row>", 1, {}, []
    for before, has_references, cells, changes in rows:
        number += 1 + bool(before)
        xml += f'<row r="{number}" spans="1:4">' if before == "gap" else f"{before}<row>"
        xml, follows = xml + text("hat"), True
        for index, (cell, _) in enumerate(cells, start=1):
            if cell:
                reference = f' r="{"ABCD"[index]}{number}"' * (has_references or not follows)
                xml += f"\n<c{reference}{cell}"
                kept += [f"c{reference}{cell}"] * (index not in changes and not prefix)
            follows = bool(cell)
        xml += "</row>"
        old = ["hat", *(value for _, value in cells), ""]
        wanted[number] = [changes.get(index, value) for index, value in enumerate(old)]
    if prefix:  # which would otherwise be put into these too
        xml = xml.replace("<![CDATA[</c>]]>", "&lt;/c>")
    source = by_hand(tmp_path_factory.mktemp("book") / "in.xlsx", xml, "", STRINGS, prefix)
    out = fill(source, [changes for *_, changes in rows], ["size"])

    assert changed_parts(source, out) == {SHEET}
    patched, position = parts_of(out)[SHEET].decode(), 0
    for cell in kept:
        position = patched.index(cell, position) + len(cell)
    assert rows_of(out) == [[*names, "size"], *wanted.values()]
    sheet = openpyxl.load_workbook(out).active
    for number, texts in wanted.items():
        values = ["" if cell.value is None else cell.value for cell in sheet[number]]
        assert [f"{v:g}" if type(v) is float else unescape(str(v)) for v in values] == texts
        assert all(cell.data_type != "f" for cell in sheet[number])


@pytest.mark.parametrize("suffix", [".xlsx", ".xlsm"])
def test_results_pictures_dropdowns_and_macros_are_kept(path, suffix):
    row = '<row><c t="str"><f>"red "&amp;"hat"</f><v>red hat</v></c>{}<c r="C2" t="e" vm="1">'
    row += "<v>#VALUE!</v></c></row>"
    after = '<drawing/><extLst><ext><xm:f xmlns:xm="m">Lists!B1</xm:f><row>1</row></ext></extLst>'
    parts = {"xl/media/image1.png": b"\x89PNG\0", "xl/vbaProject.bin": b"\0\1"}
    source = by_hand(path.with_suffix(suffix), HEADER + row.format(""), after, parts=parts)
    assert rows_of(source)[1] == ["red hat", "", "#VALUE!"]
    new = '<c r="B2" t="inlineStr"><is><t xml:space="preserve">Red</t></is></c>'
    wanted = by_hand(path.with_stem("wanted"), HEADER + row.format(new), after, parts=parts)
    assert not changed_parts(wanted, fill(source, [{1: "Red"}]))


def test_nothing_to_fill_changes_nothing_and_uses_up_the_changes(path):
    changes = iter([{}, {}])
    open_table(saved(book(Shop=PRODUCTS), path), EXPECTED).write(path.with_stem("o"), [], changes)
    assert not changed_parts(path, path.with_stem("o"))
    assert next(changes, None) is None


def test_a_hidden_sheet_is_read_only_by_name(path):
    workbook = book(Old=[EXPECTED, [9, "old"]], New=PRODUCTS)
    workbook["Old"].sheet_state, workbook.active = "hidden", 1
    saved(workbook, path)
    assert changed_parts(path, fill(path, [{}, {2: "Navy"}])) == {"xl/worksheets/sheet2.xml"}
    assert rows_of(path, "old")[1] == ["9", "old", "", ""]


@pytest.mark.parametrize("second", [PRODUCTS, [["Title", "colour"], ["green hat"]]])
def test_two_sheets_of_products_need_a_choice(path, second):
    saved(book(Women=PRODUCTS, Men=second), path)
    with pytest.raises(InputError, match=r"'Women', 'Men'.*--sheet"):
        rows_of(path)
    assert rows_of(path, "Men")[0] == second[0]
    with pytest.raises(InputError, match=r"no sheet 'Kids'.*'Women', 'Men'"):
        rows_of(path, "Kids")


@pytest.mark.parametrize(
    "other", [[["title"], ["Spring notes"]], [["colour", "type"], ["Red", "Hat"]], [EXPECTED], []]
)
def test_notes_lists_and_templates_are_not_products(path, other):
    saved(book(Other=other, Shop=[["Spring export"], [], EXPECTED, [1, "red hat"]]), path)
    assert rows_of(path) == [EXPECTED, ["1", "red hat", "", ""]]


@pytest.mark.parametrize("dates", ["1900", "1904", "iso"])
@pytest.mark.parametrize(
    ("number_format", "old", "old_text", "new_text", "new"),
    [
        ("d/m/yy", datetime(2024, 1, 2), "2024-01-02 00:00:00", "2025-03-04", datetime(2025, 3, 4)),
        ("h:mm", time(9, 30), "09:30:00", "10:45:00", time(10, 45)),
        ("[h]:mm", timedelta(hours=30), "1 day, 6:00:00", "2 days, 0:00:00", timedelta(2)),
        ("0%", 0.1, "0.1", "0.25", 0.25),
        ("000", 7, "007", "012", 12),
        ('0.0 "days"', 2.0, "2", "3.5", 3.5),
        ("General", True, "True", "False", False),
        ("@", "10", "10", "12", "12"),
        ("General", 1, "1", "007", "007"),
        ("General", 1, "1", "1234567890123456", "1234567890123456"),
        ("General", 1, "1", "=1+1", "=1+1"),
    ],
)
def test_a_filled_cell_is_like_its_column(path, dates, number_format, old, old_text, new_text, new):
    workbook = book(Shop=[["title", "colour"], ["hat", old], ["cap"]])
    workbook.active["B2"].number_format = number_format
    workbook.iso_dates = dates == "iso"
    if dates == "1904":
        workbook.epoch = MAC_EPOCH
    assert rows_of(saved(workbook, path))[1] == ["hat", old_text]
    cell = openpyxl.load_workbook(fill(path, [{}, {1: new_text}])).active["B3"]
    value = datetime.combine(cell.value, time()) if type(cell.value) is date else cell.value
    assert (value, type(value), cell.number_format) == (new, type(new), number_format)
    assert cell.data_type != "f"


def test_a_blank_keeps_its_own_style_or_its_columns(path):
    workbook = book(Shop=[EXPECTED, [1, "hat", "Red"], [2, "cap"]])
    workbook.active["C3"].font = Font(bold=True)
    workbook.active.column_dimensions["D"].number_format = "0%"
    sheet = openpyxl.load_workbook(fill(saved(workbook, path), [{}, {2: "Navy", 3: "0.5"}])).active
    assert (sheet["C3"].font.bold, sheet["D3"].value, sheet["D3"].number_format) == (
        True,
        0.5,
        "0%",
    )


def test_escapes_are_read_but_a_carriage_returns_stays_as_spelled(path):
    stored = "a_x000B_b_x005F_x0041__xD83D__xDE00__x000D_"
    by_hand(path, f"{HEADER}<row>{text(stored)}</row>")
    assert rows_of(path)[1][0] == "a\x0bb_x0041_\U0001f600_x000D_"
    assert b">Red_x000D_<" in parts_of(fill(path, [{1: "Red_x000D_"}]))[SHEET]


@pytest.mark.parametrize("fault", ["formula", "array", "B3:C3", "C2:C3", "C3:C4"])
def test_a_formula_or_a_merge_is_never_destroyed(path, fault):
    sheet = (workbook := book(Shop=PRODUCTS)).active
    if fault == "formula":
        sheet["C3"] = '=IF(TRUE,"",1)'
    elif fault == "array":
        sheet["C2"] = ArrayFormula("C2:C3", "=F2:F3")
    else:
        sheet.merge_cells(fault)
    with pytest.raises(InputError, match="C3 holds a formula or is merged"):
        fill(saved(workbook, path), [{}, {2: "Navy"}])


def test_a_merge_within_one_product_is_filled(path):
    (workbook := book(Shop=PRODUCTS)).active.merge_cells("C3:D3")
    sheet = openpyxl.load_workbook(fill(saved(workbook, path), [{}, {2: "Navy"}], ["size"])).active
    assert (sheet["C3"].value, sheet["E1"].value) == ("Navy", "size")


@pytest.mark.parametrize(
    ("sheet", "formula", "is_stale"),
    [
        ("Shop", "=A2*1.2", False),
        ("Shop", "=B3&$C$3", True),
        ("Shop", "=COUNTA(B:D)", True),
        ("Shop", "=COUNTA(3:3)", True),
        ("Sums", "=C3", False),
        ("Sums", '=COUNTIF(Shop!C2:C9,"Navy")', True),
        ("Sums", "=COUNTA(Products[colour])", True),
    ],
)
def test_only_a_formula_that_may_read_a_filled_cell_is_recalculated(path, sheet, formula, is_stale):
    workbook = book(Shop=PRODUCTS, Sums=[])
    workbook[sheet]["F2"] = formula
    out = fill(saved(workbook, path), [{}, {2: "Navy"}])
    assert changed_parts(path, out) == ({SHEET, BOOK} if is_stale else {SHEET})
    assert bool(openpyxl.load_workbook(out).calculation.fullCalcOnLoad) or not is_stale


def test_the_request_to_recalculate_goes_in_its_place(path):
    by_hand(path, f'{HEADER}<row><c t="str"><f>B2</f><v>hat</v></c></row>')
    wanted = b'</sheets><calcPr fullCalcOnLoad="1"/><extLst/>'
    assert wanted in parts_of(fill(path, [{1: "Red"}]))[BOOK]


def test_an_appended_column_joins_the_table_whose_totals_are_no_product(path):
    workbook = book(Shop=[*PRODUCTS, ["Total"]])
    workbook.active.add_table(Table(displayName="Products", ref="A1:C4", totalsRowCount=1))
    workbook.active["C1"].font = Font(bold=True)
    assert len(rows_of(saved(workbook, path))) == 3
    sheet = openpyxl.load_workbook(fill(path, [{3: "S"}, {}], ['size "EU"'])).active
    table = sheet.tables["Products"]
    assert (table.ref, table.autoFilter.ref[:4]) == ("A1:D4", "A1:D")
    assert table.column_names == [cell.value for cell in sheet[1]] == [*PRODUCTS[0], 'size "EU"']
    assert (sheet["D1"].font.bold, sheet["D2"].value) == (True, "S")


def test_an_appended_column_widens_the_filter_the_dimension_and_the_spans(path):
    (workbook := book(Shop=PRODUCTS)).active.auto_filter.ref = "A1:C3"
    xml = parts_of(fill(saved(workbook, path), [{}, {}], ["size"]))[SHEET]
    assert re.findall(rb'<(\w+) ref="A1:D3"', xml) == [b"dimension", b"autoFilter"]
    by_hand(path, HEADER.replace("<row>", "<row spans='1:2'>"))
    assert b'<row spans="1:3">' in parts_of(fill(path, [], ["size"]))[SHEET]


@pytest.mark.parametrize("far", ['<c r="XFD1048576" s="0"/>', text("note", "XFD1048576")])
def test_memory_does_not_follow_a_far_cell(path, far):
    by_hand(path, f'{HEADER}<row>{text("hat")}</row><row r="1048576">{far}</row>')
    tracemalloc.start()
    try:
        rows = rows_of(fill(path, [{1: "Red"}], ["size"]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (rows[0][:3], rows[1][:2]) == (["title", "colour", "size"], ["hat", "Red"])
    assert peak < 3_000_000


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"rows": HEADER + "<row><c>"}, "XML is damaged"),
        ({"rows": HEADER + '<row><c t="s"><v>5</v></c></row>'}, "row 2 is missing"),
        ({"rows": HEADER + "<row><c><v>many</v></c></row>"}, "many"),
        ({"rows": HEADER + '<row r="1"/>'}, "out of order"),
        ({"rows": HEADER + "<row><c><c><v>1</v></c></c></row>"}, "within another"),
        ({"after": "<a>" * 101 + "</a>" * 101}, "nested over 100"),
        ({"after": f"<!--{' ' * 5_000_000}-->"}, "tag has over"),
        ({"parts": {SHEET: '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}}, "never expanded"),
        ({"parts": {SHEET: "<worksheet/>".encode("utf-16")}}, "not UTF-8"),
        ({"parts": {BOOK: "<workbook/>"}}, "no sheet"),
        ({"parts": {"padding": bytes(21_000_000)}}, "unpacks to over 20 MB"),
        ({"rows": ""}, "is empty"),
    ],
)
def test_a_damaged_workbook_is_one_line(path, damage, cause):
    with pytest.raises(InputError, match=rf"^[^\n]*shop\.xlsx[^\n]*{cause}[^\n]*$"):
        rows_of(by_hand(path, **{"rows": HEADER} | damage))


def test_a_cut_or_changed_file_and_a_text_too_long_for_excel_are_refused(path):
    table = open_table(saved(book(Shop=PRODUCTS), path), EXPECTED)
    with pytest.raises(InputError, match="C3 would have over 32,767"):
        table.write(path.with_stem("out"), [], [{}, {2: "x" * 40_000}])
    saved(book(Shop=PRODUCTS[:2]), path)
    with pytest.raises(InputError, match="changed while"):
        table.write(path.with_stem("out"), [], [{}, {2: "Navy"}])
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="save it again"):
        rows_of(path)
