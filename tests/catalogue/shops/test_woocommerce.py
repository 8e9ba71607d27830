import pytest
from exports import Export, table

from mm_attr import InputError, Layout


def numbered(n):
    return ",".join(f"Attribute {n} {part}" for part in ("name", "value(s)", "visible", "global"))


EXPORT = rf"""
ID,SKU,Name,Short description,Description,Regular price,Categories,Images,Parent,{numbered(1)}
1,a,Hoodie,Zip,Warm.\nC:\\new,9,"Wear > Tops, Gifts\, Toys","http://a/1, http://a/2",,Color,"Red, Blue",1,1
2,b,Tee,Linen,,8,TV/Video,,,Size,L,0,0
3,c,Cap,,,7,Uncategorized,,,,,,
4,d,Sock,,,6,,,,Color,,1,1
5,e,Sock - Red,,,6,,,id:4,Color,Red,,1
"""  # noqa: E501


def test_text_photos_and_lists(tmp_path):
    products = Export(tmp_path, EXPORT, path="Categories", attributes=["color"]).products
    assert list(products) == ["1", "2", "3", "4"]
    assert products["1"].text == r"Hoodie | Zip | Warm. C:\new"
    assert products["1"].photos == ("http://a/1", "http://a/2")
    assert products["1"].labels == {
        "Categories": ["Wear > Tops", "Gifts, Toys"],
        "color": ["Red", "Blue"],
    }
    assert products["2"].labels == {"Categories": ["TV/Video"], "color": []}


def test_an_attribute_of_the_variations_is_no_blank_of_their_parent(tmp_path):
    blanks = Export(tmp_path, EXPORT, attributes=["Color"]).blanks()
    assert blanks == {"1": [], "2": ["Color"], "3": ["Color"], "4": []}


def test_attributes_take_free_numbers_and_then_new_ones(tmp_path):
    export = Export(tmp_path, EXPORT, attributes=["color", "size"])
    header, *rows = export.filled(**{"2": {"color": "A, B"}, "3": {"color": "Red", "size": "S"}})
    assert ",".join(header[9:]) == f"{numbered(1)},{numbered(2)}"
    assert [row[:9] for row in rows] == [row[:9] for row in table(EXPORT)[1:]]
    assert rows[1][9:] == ["Size", "L", "0", "0", "Color", r"A\, B", "1", "1"]
    assert rows[2][9:] == ["Color", "Red", "1", "1", "Size", "S", "0", "0"]


def test_a_models_attribute_that_no_product_has_is_still_an_attribute(tmp_path):
    export = Export(tmp_path, "ID,Name,Is featured?\n1,Tee,0\n", Layout(["Fit"]))
    assert export.filled(**{"1": {"Fit": "Slim"}})[1] == ["1", "Tee", "0", "Fit", "Slim", "1", "0"]


def test_a_model_of_the_first_format_keeps_its_text(tmp_path):
    saved = Layout(path="Categories", title="Name", description="Description", path_style="A > B")
    assert Export(tmp_path, EXPORT, saved).products["1"].text == r"Hoodie | Warm.\nC:\\new"


def test_an_unknown_attribute_is_told_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="other attributes are 'Color', 'Size'"):
        Export(tmp_path, EXPORT, attributes=["Colour"])


def test_changes_hold_all_of_a_products_attributes_or_none(tmp_path):
    export = Export(tmp_path, EXPORT, path="Categories", attributes=["Color"])
    category = {"3": {"Categories": "Gifts, Toys > Caps"}}
    assert export.changes(**category) == [
        ["ID", "SKU", "Categories"],
        ["3", "c", r"Gifts\, Toys > Caps"],
    ]
    assert export.changes(**category, **{"2": {"Color": "Red"}}) == table(rf"""
        ID,SKU,Categories,{numbered(1)},{numbered(2)}
        2,b,TV/Video,Size,L,0,0,Color,Red,1,1
        3,c,"Gifts\, Toys > Caps",,,,,,,,
    """)
