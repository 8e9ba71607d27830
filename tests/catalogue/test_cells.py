import pytest

from mm_attr.catalogue.cells import PathStyle, first_photo, plain_text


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
