import logging

import pytest
from exports import Export

from mm_attr import InputError, Layout, load_catalogue
from mm_attr.catalogue.sources import open_source

CATEGORY = "Product Category"
COLOUR = "Color (product.metafields.shopify.color-pattern)"
FABRIC = "Fabric (product.metafields.shopify.fabric)"
SHOPIFY = f"""Handle,Title,Option1 Name,Option1 Value,{CATEGORY},{COLOUR},\
Fit (product.metafields.custom.fit),Odd (product.metafields.shopify.odd)
a,Tee,Size,S,Wear > Tops,white,Slim,
a,,,L,,,,
b,Shirt,Size,S,Wear > Tops,,Wide,
b,,,L,,,,
c,Polo,Title,Default Title,Wear > Tops > Polos,,,
"""


@pytest.fixture
def opened(tmp_path, caplog):
    caplog.set_level(logging.INFO, "mm_attr")

    def run(text, **layout):
        (tmp_path / "in.csv").write_text(text, encoding="utf-8")
        return open_source(tmp_path / "in.csv", Layout(**layout), with_lists=True)

    return run


def test_a_shopify_export_needs_no_options(opened, maker, caplog, tmp_path):
    layout = opened(SHOPIFY).layout
    # Size is what most products' variants differ in, and only one of three has a lining.
    assert (layout.targets, layout.sets) == ([CATEGORY, COLOUR, FABRIC], (COLOUR, FABRIC))
    assert "Learning Product Category and Color. Only suggesting Fabric," in caplog.text
    assert "Leaving out Odd" in caplog.text
    assert sorted(maker.requests) == [
        "/assets/attributes.en.json.gz",
        "/assets/categories.en.json.gz",
        "/assets/categories.en.txt.gz",
    ]


def test_a_missing_category_column_is_added(tmp_path, maker):
    export = Export(tmp_path, "Handle,Title\na,Tee\n")
    assert export.filled(a={CATEGORY: "wear > tops"}) == [
        ["Handle", "Title", CATEGORY],
        ["a", "Tee", "Wear > Tops"],
    ]
    assert maker.requests == ["/assets/categories.en.txt.gz"]


def test_nothing_is_fetched_unasked(opened, maker, tmp_path):
    assert opened(SHOPIFY, path=CATEGORY).layout.targets == [CATEGORY]
    Export(tmp_path, SHOPIFY, opened(SHOPIFY, attributes=["Color"]).layout)
    assert list(load_catalogue(tmp_path / "in.csv", Layout())[0]["labels"]) == [CATEGORY, COLOUR]
    assert maker.requests == []


def test_with_no_network_the_exports_own_categories_serve(opened, maker, caplog):
    maker.pages = {}
    found = opened(SHOPIFY)
    assert (found.layout.targets, list(found.lists)) == ([CATEGORY, COLOUR], [COLOUR])
    assert caplog.text.count("Using only the categories that the export has. Cannot download") == 1
    with pytest.raises(InputError, match=r"no categories yet\. Cannot download.*--taxonomy"):
        opened(f"Handle,Title,{CATEGORY}\na,Tee,Uncategorized\n")


def test_a_part_that_cannot_be_fetched_stops_nothing(opened, maker, caplog):
    del maker.pages["/assets/attributes.en.json.gz"]
    found = opened(SHOPIFY)
    assert "Wear > Hats, Caps" in found.lists[CATEGORY].meanings
    assert caplog.text.count("only part of Shopify's taxonomy") == 1


def test_a_feed(opened, maker, caplog):
    rows = "".join(f"{n},Tee {n},,Red,Weave {n},9\n" for n in range(101))
    found = opened("id,title,item_group_id,g:color,pattern,price\n" + rows)
    assert found.layout.targets == ["google_product_category", "g:color", "gender", "age_group"]
    assert list(found.lists["gender"].meanings) == ["male", "female", "unisex"]
    assert "Leaving out material and pattern" in caplog.text
    assert maker.requests == ["/google"]


def test_woocommerce(opened):
    names = ",".join(f"Attribute {n} name,Attribute {n} value(s)" for n in (1, 2, 3))
    layout = opened(f"""ID,Name,Parent,Categories,Regular price,{names}
1,Tee,,Tops,9,Fabric,Wool,Size,"S, L",Vegan,Yes
2,Tee S,id:1,,9,Size,S,,,,
3,Cap,,Hats,9,Fabric,"Wool, Silk",Size,"S, L",Vegan,No
4,Cap S,id:3,,9,Size,S,,,,
5,Hat,,Hats,9,Vegan,No,,,,
""").layout
    assert layout.targets == list(layout.sets) == ["Categories", "Fabric"]


def test_magento(opened):
    layout = opened("""sku,name,categories,price,pattern,additional_attributes
a,Tee,R/Tops,9,Dots,"fit=Slim,cost=Low,length=70,sale=Yes,note=One"
b,Cap,R/Hats,9,Dots,"fit=Slim,cost=Low,length=70,sale=Yes,note=Two"
c,Hat,,5,Plain,"fit=Wide,cost=High,length=20,sale=No,note=Three"
""").layout
    assert layout.targets == list(layout.sets) == ["categories", "pattern", "fit"]


def test_a_values_file_names_the_attributes(opened, tmp_path):
    (values := tmp_path / "values.csv").write_text(
        "attribute,value\nfit,Slim\nFit,Wide\nColor,Navy Blue\nProduct Category,Wear > Hats\n"
    )
    found = opened(SHOPIFY, values=values)
    assert (found.layout.path, found.layout.attributes) == (CATEGORY, ("fit", "Color"))
    assert list(found.lists["fit"].meanings) == ["Slim", "Wide"]
    assert list(found.lists["Color"].meanings) == ["navy-blue"]
    assert opened("title\nTee\n", values=values, attributes=["fit"]).layout.targets == ["fit"]
