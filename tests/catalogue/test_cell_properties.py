"""Cells built from known parts are read as those parts."""

import html
import json

from hypothesis import given
from hypothesis import strategies as st

from mm_attr.catalogue.cells import PathStyle, first_photo, plain_text, split_list

words = st.text("abZé日9&,'\"-", min_size=1, max_size=6)
names = st.lists(words, min_size=1, max_size=3).map(" ".join)
NOTATIONS = [
    " > ".join,
    ">>".join,
    "/".join,
    lambda levels: json.dumps(levels, ensure_ascii=False),
    lambda levels: json.dumps([" >> ".join(levels)], ensure_ascii=False),
]


@given(st.lists(names, min_size=2, max_size=5), st.sampled_from(NOTATIONS))
def test_a_path_is_read_as_its_levels_and_written_as_it_was(levels, notation):
    style = PathStyle.detect(["", cell := notation(levels)])
    assert style.read(cell) == [levels]
    assert style.write(levels) == cell


@given(st.lists(names, min_size=1, max_size=4), st.sampled_from([",", ";", "|"]))
def test_a_list_is_read_as_its_values(values, separator):
    cell = f"{separator} ".join(value.replace(separator, "\\" + separator) for value in values)
    assert split_list(cell, separator) == values


@given(st.lists(st.text("ab<>&;/ \n", max_size=8), max_size=5), st.sampled_from(["p", "li", "td"]))
def test_html_is_read_as_its_text(texts, tag):
    cell = "".join(f'<{tag} class="a">{html.escape(text)}</{tag}>' for text in texts)
    assert plain_text(cell).split() == " ".join(texts).split()


@given(st.lists(words, min_size=1, max_size=3), st.sampled_from([",", ", ", "|", " ; ", "\n"]))
def test_a_list_of_photos_starts_with_its_first(stems, separator):
    for start in ("photos/", "https://shop.example/"):
        photos = [f"{start}{stem}.jpg" for stem in stems]
        assert first_photo(separator.join(photos)) == photos[0]
