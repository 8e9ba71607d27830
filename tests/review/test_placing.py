"""A decision stays with its product, whatever happens to the file."""

import pytest
from reviews import HEADER, TITLES, fill_shop, key_of, reopen
from support import read_products, write_rows

EDITS = {
    "a row inserted": lambda titles: ["New green shorts", *titles],
    "sorted": sorted,
    "a title corrected": lambda titles: [t.replace("linen", "linen midi") for t in titles],
}


def blank(titles):
    return [[title, "", "", "", ""] for title in titles]


@pytest.fixture
def decided(tmp_path):
    session = fill_shop(tmp_path)
    session.decide(key_of(session, "Long linen skirt"), "colour", "Mauve")
    return tmp_path


def mauve_titles(session):
    return [row["title"] for row in read_products(session.merge()[0]) if row["colour"] == "Mauve"]


@pytest.mark.parametrize("fills_again", [False, True])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_a_decision_follows_its_product(decided, edit, fills_again):
    titles = edit(TITLES)
    if fills_again:
        session = fill_shop(decided, blank(titles))
    else:
        write_rows(decided / "filled.csv", [HEADER, *blank(titles)])
        session = reopen(decided)
    assert mauve_titles(session) == [title for title in titles if "skirt" in title]
    assert session.counts() == {"left": 4 * len(titles) - 1, "decided": 1, "skipped": 0}
    assert session.unplaced() == []


def test_an_open_session_merges_by_name_after_the_columns_have_moved(tmp_path):
    session = fill_shop(tmp_path)
    session.decide(key_of(session, "Long linen skirt"), "colour", "Mauve")
    fill_shop(tmp_path, [row[::-1] for row in blank(TITLES[::-1])], HEADER[::-1])
    assert mauve_titles(session) == ["Long linen skirt"]


def test_a_decision_with_no_product_is_listed_and_kept(decided, caplog):
    session = fill_shop(decided, blank(t for t in TITLES if "skirt" not in t))
    assert mauve_titles(session) == []
    assert "'Mauve' for colour of 2 Long linen skirt" in caplog.text
    assert mauve_titles(fill_shop(decided)) == ["Long linen skirt"]


def test_a_given_value_changes_only_by_a_decision_about_it(decided):
    rows = [[title, "", "", "Red", ""] for title in TITLES]
    session = fill_shop(decided, rows)
    assert mauve_titles(session) == []
    assert "has since got 'Red'" in session.unplaced()[0]
    session.decide(key_of(session, "Party gown"), "colour", "Mauve")
    session.decide(key_of(session, "Slim red tee"), "colour", "")
    colours = [row["colour"] for row in read_products(session.merge()[0])]
    assert colours == ["", "Red", "Red", "Red", "Mauve"]
