import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from patched import patch, seeded, texts, unicode_encodings

from mm_attr import InputError
from mm_attr.catalogue.formats.base import MAX_CELL_CHARACTERS, MAX_COLUMNS

HEADER = "id\ttitle\tcolour\tsize\n"


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


@st.composite
def spelt_cells(draw, delimiter):
    """A cell's text and its spelling. It has too few delimiters to be taken for rows."""
    text = draw(texts("a", " ", "é", "😀", '"', "\n", "\r\n", "\r", "007", "\u2028"))
    text += draw(st.sampled_from(["", "", f"{delimiter}b"]))
    needs_quotes = text.startswith(('"', " ")) or any(mark in text for mark in delimiter + "\r\n")
    return text, quoted(text) if needs_quotes or draw(st.booleans()) else text


@seeded
@given(st.data(), st.sampled_from(",;\t|"), unicode_encodings, st.sampled_from(["", ".gz"]))
def test_only_changed_cells_differ(data, delimiter, encoding, gz):
    draw, endings = data.draw, st.sampled_from(["\n", "\r\n", "\r"])
    added = draw(st.sampled_from([[], ["new"]]))
    header, ending = ["id", "title", "a", "b", "c"], draw(endings)
    above = draw(st.sampled_from(["", "Spring export\n\n"]))
    before = above + delimiter.join(header) + ending
    after = above + delimiter.join(header + added) + ending
    rows, changes, count = [header], [], draw(st.integers(1, 4))
    for number in range(count):
        width = 5 if delimiter == "\t" else draw(st.integers(1, 5))
        cells = [(str(number),) * 2, *(draw(spelt_cells(delimiter)) for _ in range(width - 1))]
        extra = delimiter * draw(st.integers(0, 2)) if width == 5 else ""
        ending = draw(endings) if number < count - 1 or draw(st.booleans()) else ""
        values = st.sampled_from(["Red", "青", f"a{delimiter}b", '"x"', "a\nb"])
        change = draw(st.dictionaries(st.integers(1, 4 + len(added)), values))
        old = [spelling for _, spelling in cells]
        new = old + [""] * (len(added) if width == 5 else 0)
        new += [""] * (max(change, default=0) + 1 - len(new))
        for index, value in change.items():
            is_bare = value in ("Red", "青") and not new[index].startswith('"')
            new[index] = value if is_bare else quoted(value)
        before += delimiter.join(old) + extra + ending
        after += delimiter.join(new) + extra + ending
        rows.append([text for text, _ in cells] + [""] * (5 - width))
        changes.append(change)
    mark, codec, option = encoding
    found = patch(f"a.csv{gz}", (mark + before).encode(codec), changes, added, option)
    assert found == (rows, (mark + after).encode(codec))


@pytest.mark.parametrize(
    "body",
    [
        '1\t"Luna dress\t\t\n2\tjumper\t\t\n3\tskirt 30"\t\t\n',
        '1\t"Luna dress\t\t\n\n3\tskirt\t\t30"\n',
        '1\t"Luna dress\n2\tjumper\n3\tskirt 30"\n',
        '1\t"Luna dress\t\t\n2\t"Mona dress\t\t\n',
        '1\t"Luna dress\t\t30"\n',
        '1\t27" dress\t\t\n',
        '1\t"Luna" dress\t\t\n2\t"Luna" or "Mona"\t\t\n',
    ],
)
def test_stray_quotes_in_a_tsv_are_read_as_typed_and_kept(body):
    typed = [(line.split("\t") + [""] * 3)[:4] for line in (HEADER + body).splitlines()]
    rows, written = patch("a.tsv", HEADER + body, [{0: "One"}])
    assert (rows, written) == (typed, HEADER + "One" + body[1:])


@pytest.mark.parametrize(
    "title", ["two\nlines", "<ul>\n\t<li>a\n\t<li>b\n</ul>", "Size\tChest\nS\t34\nM\t36", 'a\t"b"']
)
def test_a_spreadsheets_quoted_tsv_cell_is_one_cell(title):
    rows, _ = patch("a.tsv", f"{HEADER}1\t{quoted(title)}\t\t\n2\that\t\t\n")
    assert rows[1:] == [["1", title, "", ""], ["2", "hat", "", ""]]


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ('"id","title"\n"1"\n', "Red", '"id","title","new"\n"1",,"Red"\n'),
        ('id,title\n"1","a"\n', "7", 'id,title,new\n"1","a","7"\n'),
        ('"id","title"\n1,"a"\n', "7", '"id","title","new"\n1,"a",7\n'),
        ('id,title\n1,"Luna" hat\n', '27"', 'id,title,new\n1,"Luna" hat,"27"""\n'),
        ('id\ttitle\n1\t30"\n', '27"', 'id\ttitle\tnew\n1\t30"\t27"\n'),
        ('id\ttitle\n1\t"30"""\n', '27"', 'id\ttitle\tnew\n1\t"30"""\t"27"""\n'),
        ("id,title\n1,a,\n\n,\n", "Red", "id,title,new\n1,a,Red,\n\n,,\n"),
    ],
)
def test_a_new_cell_follows_the_files_habits(before, value, after):
    assert patch("a.csv", before, [{2: value}], ["new"])[1] == after


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('1,"Luna dress,,\n2,hat,,\n', "line 2.*quotation mark"),
        ('1,"Luna dress,,\n2,skirt 30",,\n', "line 2.*quotation mark"),
        ('1,"a\nb",,\n2,"27" screen, black",\n', "line 4.*quotation mark"),
        ("1,hat,,\n2,shirt, blue,,\n", "line 3: 5 cells under 4 columns"),
        ("1,hat,,,x\n", "line 2: 5 cells under 4 columns"),
    ],
)
def test_a_csv_whose_cells_may_have_slipped_is_refused(body, message):
    with pytest.raises(InputError, match=message):
        patch("a.csv", "id,title,colour,size\n" + body)


def test_a_value_that_would_close_a_stray_quote_is_refused():
    before = HEADER + '1\t"Luna skirt\n'
    assert patch("a.tsv", before, [{3: '30"'}])[1] == HEADER + '1\t"Luna skirt\t\t30"\n'
    with pytest.raises(InputError, match=r"line 2.*misread in the filled file"):
        patch("a.tsv", before, [{2: '30"'}])


@pytest.mark.parametrize("piece", ["a", '"', "\n"])
def test_the_longest_cell_is_read_whatever_the_hosts_csv_limit(piece):
    limit, cell = csv.field_size_limit(), piece * MAX_CELL_CHARACTERS
    assert patch("a.csv", f"id,title\n1,{quoted(cell)}\n")[0][1] == ["1", cell]
    assert csv.field_size_limit() == limit < MAX_CELL_CHARACTERS
    with pytest.raises(InputError, match=r"line 2.*1,000,000 characters"):
        patch("a.csv", f"id,title\n1,{quoted(cell + piece)}\n")


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="16,384 columns"):
        patch("a.csv", "title" + ",a" * MAX_COLUMNS)
