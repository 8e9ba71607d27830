import html
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mm_attr.catalogue.cells import PathStyle, first_photo, plain_text, split_list, split_photos
from mm_attr.catalogue.shops.magento import value_spans


def test_html_becomes_text():
    cell = "<style>p{}</style><p>Soft &amp; <b>w</b>arm</p><li>3 < 4</li>"
    assert (plain_text(cell), plain_text("R&D size <M")) == ("Soft & warm 3 < 4", "R&D size <M")


@pytest.mark.parametrize(
    ("cell", "first"),
    [
        ("https://a/1,w_9, https://a/2", "https://a/1,w_9"),
        ("red, big.jpg|b.jpg", "red, big.jpg"),
        ('["a.png", "b.png"]', "a.png"),
        ("https://a/fetch?url=https://b/1.jpg", "https://a/fetch?url=https://b/1.jpg"),
    ],
)
def test_a_list_of_photos_gives_its_first(cell, first):
    assert first_photo(cell) == first


@pytest.mark.parametrize(
    "cell",
    [
        "Men > Hats, Caps",
        "Men>>Hats, Caps",
        "Men/Hats, Caps",
        '["Men", "Hats, Caps"]',
        '["Men >> Hats, Caps"]',
    ],
)
def test_paths_are_read_and_written_in_the_columns_notation(cell):
    style = PathStyle.detect(["", "Men", cell])
    assert style.read(cell) == [["Men", "Hats, Caps"]]
    assert style.write(["Men", "Hats, Caps"]) == cell


def test_a_slash_is_part_of_a_name_where_the_column_has_arrows():
    assert PathStyle.detect(["Hats/Caps", "Men > Hats"]).read("Hats/Caps") == [["Hats/Caps"]]


SEEDED = settings(derandomize=True, deadline=None)
# Each piece of markup, and the text that it leaves.
PIECES = {
    "<p>": " ",
    "</LI >": " ",
    "<br/>": " ",
    '<a title="1 > 0" href=x>': "",
    "<span class='>'>": "",
    "<!-- <p> -->": "",
    "<?xml ?>": "",
    "<style>a > b {}</style>": " ",
    "<script>'<p>'</SCRIPT>": " ",
} | {html.escape(text): text for text in ("é", "<b>", " ", "R&D", "\n")}


@SEEDED
@given(st.lists(st.sampled_from(sorted(PIECES))))
def test_markup_leaves_its_text(pieces):
    text = "".join(map(PIECES.get, pieces))
    assert plain_text("<div>" + "".join(pieces)) == " ".join(text.split())


@SEEDED
@given(
    st.lists(st.from_regex(r"https://a/[ab,;]*b", fullmatch=True))
    | st.lists(st.from_regex(r"a[a ,]*\.(jpg|PNG)", fullmatch=True)),
    st.sampled_from([",", ", ", " | ", ";", "\n"]),
)
def test_listed_photos_come_apart(photos, gap):
    assert list(split_photos(gap.join(photos))) == photos


@SEEDED
@given(
    st.lists(st.from_regex(r'[aé]([a ,/"]*[aé])?', fullmatch=True), min_size=1),
    st.sampled_from(["A > B", "A/B", "A / B", '["A", "B"]', '[{"title": "A"}, {"title": "B"}]']),
)
def test_a_written_path_reads_back(levels, example):
    style = PathStyle(example)
    assert style.read(style.write(levels)) == [levels]


@pytest.mark.parametrize(
    "unit", ["<a ", '<a ="<a " ', "<!-- -- ", "</ ", " ", ", ", "&#", "1", "[", "\\", '"', "a.jpg "]
)
def test_no_cell_is_slow(unit):
    # At this length, anything quadratic takes minutes.
    cell = "<b>&#" + unit * (200_000 // len(unit)) + "x"
    start = time.process_time()
    plain_text(cell), list(split_photos(cell)), split_list(cell, ","), value_spans(cell, True)
    PathStyle.detect([cell[5:]]).read(cell[5:])
    assert time.process_time() - start < 2


def test_half_an_emoji_in_a_json_cell_is_replaced():
    assert PathStyle().read('["A\\ud83d", "B\\ud83d\\ude00"]') == [["A\ufffd", "B😀"]]
