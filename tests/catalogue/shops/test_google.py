import pytest
from exports import Export, table

FEED = """
id,title,image link,additional_image_link,price,item_group_id,product_type,g:color,gender
a,Tee S,http://a/1,"http://a/2,http://a/3",9,tee,Tops,Red/Blue,
b,Shirt M,http://a/4,,9,tee,Tops,,male
c,Cap,http://a/5,,5,Hats,Hats,N/A,
d,Beret,http://a/6,,5,Hats,Hats,,
"""
XML = """<rss xmlns:g="http://base.google.com/ns/1.0"><channel>
<item><g:id>a</g:id><title>Tee</title><g:image_link>http://a/1</g:image_link>
<g:additional_image_link>http://a/2</g:additional_image_link>
<g:additional_image_link>http://a/3</g:additional_image_link>
<g:product_type>Tops</g:product_type><g:product_type>Sale</g:product_type></item>
<item><g:id>b</g:id><title>Cap</title><g:color>Red</g:color></item>
</channel></rss>
"""


@pytest.mark.parametrize("name", ["color", "g:color"])
def test_a_text_feed(tmp_path, name):
    export = Export(tmp_path, FEED, attributes=[name])
    assert export.products["a"].photos == ("http://a/1", "http://a/2", "http://a/3")
    products = export.catalogue.to_dataset()
    assert [row[name] for row in products["labels"]] == [["Red", "Blue"], [], ["N/A"], []]
    assert products["group"][:] == [0, 0, 2, 3]


def test_a_colour_of_one_ideograph_can_be_listed(tmp_path):
    export = Export(tmp_path, FEED.replace("Red/Blue", "赤/青"), attributes=["color"])
    assert export.products["a"].labels == {"color": ["赤", "青"]}


def test_a_large_family_is_not_taken_for_boilerplate(tmp_path):
    text = "id,title,item_group_id,color\n" + "".join(f"{n},Tee {n},t,Red\n" for n in range(60))
    assert set(Export(tmp_path, text, attributes=["color"]).catalogue.to_dataset()["group"]) == {0}


def test_repeated_elements_are_lists(tmp_path):
    export = Export(tmp_path, XML, name="feed.xml", path="product_type", attributes=["color"])
    assert export.products["a"].photos == ("http://a/1", "http://a/2", "http://a/3")
    assert export.products["a"].labels == {"product_type": ["Tops", "Sale"], "color": []}
    assert export.changes(".tsv", a={"color": "Tan"}, b={"product_type": "Hats"}) == [
        ["id", "product_type", "color"],
        ["a", "Tops,Sale", "Tan"],
        ["b", "Hats", "Red"],
    ]


def test_changes_are_a_supplemental_feed(tmp_path):
    export = Export(tmp_path, FEED, attributes=["color", "gender"])
    assert export.changes(".txt", b={"color": "Tan"}) == table("id,g:color\nb,Tan")
