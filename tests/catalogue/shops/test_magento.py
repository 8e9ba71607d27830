import pytest
from exports import Export, table
from hypothesis import given, settings
from hypothesis import strategies as st

from mm_attr.catalogue.shops.magento import value_spans

EXPORT = r"""
sku,store_view_code,product_type,name,visibility,price,categories,base_image,additional_images,additional_attributes,configurable_variations
h-red,,simple,Hoodie red,Not Visible Individually,9,,,,color=Red,
h-blue,,simple,Blue one,"Catalog, Search",9,,no_selection,,color=Blue,
h,,configurable,Hoodie,"Catalog, Search",9,"Default Category/Mice \/ Keys,Default Category/Sale,Default Category",/h/o/1.jpg,"/h/o/2.jpg,/h/o/1.jpg","cost=4,note=warm, dry,material=Wool|Nylon","sku=h-red,color=Red|sku=h-blue,color=Blue"
h,fr,configurable,Sweat,,,,,,,
bag,,simple,Bag,"Catalog, Search",5,Default Category,,,"material=,cost=2",
"""  # noqa: E501


def test_products_and_their_packed_attributes(tmp_path):
    export = Export(tmp_path, EXPORT, path="categories", attributes=["material", "color", "note"])
    assert export.products["h"].labels == {
        "categories": ["Default Category > Mice / Keys", "Default Category > Sale"],
        "material": ["Wool", "Nylon"],
        "color": ["Red", "Blue"],
        "note": ["warm, dry"],
    }
    assert export.blanks() == {
        "h-blue": ["categories", "material", "note"],
        "h": [],
        "bag": ["categories", "material", "color", "note"],
    }
    assert export.catalogue.to_dataset()["group"][:] == [0, 0, 2]


@pytest.mark.parametrize("folder", ["", "images"])
def test_photos_are_under_the_catalogues_folder(tmp_path, folder):
    (photos := tmp_path / folder / "h" / "o").mkdir(parents=True)
    for name in ("1.jpg", "2.jpg"):
        (photos / name).touch()
    products = Export(tmp_path, EXPORT, attributes=["color"]).products
    assert products["h"].photos == (str(photos / "1.jpg"), str(photos / "2.jpg"))
    assert products["h-blue"].photos == ()


def test_values_are_written_into_the_packed_cell_and_changes_hold_only_those(tmp_path):
    export = Export(tmp_path, EXPORT, path="categories", attributes=["material", "color"])
    values = {"categories": "Default Category > A/B", "material": "Jute", "color": "Tan"}
    expected = table(EXPORT)
    expected[5][6], expected[5][9] = r"Default Category/A\/B", "material=Jute,cost=2,color=Tan"
    assert export.filled(bag=values) == expected
    assert export.changes(bag=values) == table(r"""
        sku,store_view_code,product_type,categories,additional_attributes
        bag,,simple,Default Category/A\/B,"material=Jute,color=Tan"
    """)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("categories", "Default Category"),
        ("categories", "Default Category > Hats, Caps"),
        ("material", "Jute,price=0"),
    ],
)
def test_a_value_that_the_importer_would_misread_is_not_written(tmp_path, name, value):
    export = Export(tmp_path, EXPORT, path="categories", attributes=["material"])
    assert export.catalogue.labels.written(name, value) == ""


def test_enclosed_values(tmp_path):
    text = 'sku,name,additional_attributes\na,TV,"size=""27"""",a=b""|""S"""\nb,PC,"x=""1"""\n'
    export = Export(tmp_path, text, attributes=["size"])
    assert export.products["a"].labels == {"size": ['27",a=b', "S"]}
    assert export.filled(b={"size": '13"'})[2][2] == 'x="1",size="13"""'
    unclosed = Export(tmp_path, text + 'c,Pad,"x=""1"\n', attributes=["size"])
    assert unclosed.blanks() == {"a": [], "b": ["size"], "c": []}


@settings(derandomize=True)
@given(
    st.dictionaries(st.text("ab_", min_size=1), st.from_regex(r'[a|" =]*(,[a ]+)*', fullmatch=True))
)
def test_packed_values_are_found_as_they_were_packed(values):
    cell = ",".join(f"{code}={value}" for code, value in values.items())
    assert {code: cell[a:b] for code, (a, b) in value_spans(cell).items()} == values
