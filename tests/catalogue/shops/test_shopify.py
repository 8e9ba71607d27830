import pytest
from exports import Export, table

from mm_attr import InputError, Layout

COLOUR = "Color (product.metafields.shopify.color-pattern)"
SIZE = "Size (product.metafields.shopify.size)"
OPTIONS = "Option1 Name,Option1 Value,Option1 Linked To"
# The last row is one of the tee's, moved by sorting.
EXPORT = f"""
Handle,Title,Body (HTML),Vendor,Product Category,Type,Tags,{OPTIONS},Variant Price,Image Src,{COLOUR},{SIZE},Status
tee,Tee,<p>Soft</p>,Acme,Uncategorized,Top,"a, b",Size,s,product.metafields.shopify.size,9,1.jpg,,s; m; l,draft
tee,,,,,,,,m,,9,2.jpg,,,
tee,,,,,,,,,,,3.jpg,,,
cap,Cap,,Acme,Wear > Hats,,,Color,Red,,5,,,,active
cap,,,,,,,,Blue,,5,4.jpg,,,
mug,Mug,,Acme,,,,Title,Default Title,,3,,red; navy-blue,,active
tee,,,,,,,,l,,9,,,,
"""  # noqa: E501


def test_a_product_has_its_shops_text_and_the_photos_of_all_its_rows(tmp_path):
    products = Export(tmp_path, EXPORT, path="Product Category").products
    assert products["tee"].text == "Tee | Top | a, b | Acme | Soft"
    photos = {id_: [photo[-5:] for photo in p.photos] for id_, p in products.items()}
    assert photos == {"tee": ["1.jpg", "2.jpg", "3.jpg"], "cap": ["4.jpg"], "mug": []}


def test_the_current_column_names(tmp_path):
    text = """
    Title,URL handle,Description,Option1 name,Option1 value,Product image URL,Variant image URL
    Tee,tee,Soft,Fit,Slim,http://a/1,http://a/3
    ,tee,,,Wide,http://a/2,http://a/1
    """
    (tee,) = Export(tmp_path, text, attributes=["fit"]).products.values()
    assert (tee.text, tee.labels) == ("Tee | Soft", {"fit": ["Slim", "Wide"]})
    assert tee.photos == ("http://a/1", "http://a/2", "http://a/3")


def test_a_text_column_that_is_learnt_is_no_input_and_the_model_remembers_the_rest(tmp_path):
    training = Export(tmp_path, EXPORT, attributes=["Type"])
    filling = Export(tmp_path, EXPORT, training.saved_layout())
    assert (
        training.products["tee"].text == filling.products["tee"].text == "Tee | a, b | Acme | Soft"
    )


def test_a_model_of_the_first_format_reads_what_it_was_trained_on(tmp_path):
    saved = Layout([COLOUR], title="Title", description="Body (HTML)", path_style="A > B")
    export = Export(tmp_path, EXPORT, saved)
    assert export.products["tee"].text == "Tee | Soft"
    assert export.products["mug"].labels == {COLOUR: ["red; navy-blue"]}
    assert export.catalogue.labels.written(COLOUR, "red; navy-blue") == "red; navy-blue"


@pytest.mark.parametrize(
    "name", [COLOUR, "color", "color-pattern", "shopify.color-pattern", "Farbe" + COLOUR[5:]]
)
def test_a_metafield_is_a_list_of_handles_under_any_of_its_names(tmp_path, name):
    export = Export(tmp_path, EXPORT, attributes=[name])
    assert export.products["mug"].labels == {name: ["red", "navy-blue"]}
    expected = table(EXPORT)
    expected[1][12] = "sea-green"
    assert export.filled(tee={name: "Sea Green"}) == expected


def test_a_short_name_that_fits_two_columns_is_refused(tmp_path):
    with pytest.raises(InputError, match="whole name"):
        Export(tmp_path, EXPORT.replace("Size (", "Color ("), attributes=["Color"])


def test_what_the_variants_decide_is_no_blank(tmp_path):
    export = Export(tmp_path, EXPORT.replace("s; m; l", ""), attributes=["Color", "Size"])
    assert export.blanks() == {"tee": ["Color"], "cap": ["Size"], "mug": ["Size"]}


@pytest.mark.parametrize("name", ["Fit", "Option2 Value"])
def test_an_option_is_never_added(tmp_path, name):
    text = """
    Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value
    tee,Tee,Size,S,Fit,Slim
    mug,Mug,Title,Default Title,,
    """
    export = Export(tmp_path, text, attributes=[name])
    assert export.products["tee"].labels == {name: ["Slim"]}
    assert export.blanks() == {"tee": [], "mug": []}


def test_changes_list_every_variant_and_erase_nothing(tmp_path):
    export = Export(tmp_path, EXPORT, path="Product Category", attributes=["Color"])
    changes = export.changes(tee={"Color": "red"}, mug={"Product Category": "Home > Mugs"})
    assert export.count == 2
    assert changes == table(f"""
        Handle,Title,Product Category,{OPTIONS},{COLOUR},{SIZE},Status
        tee,Tee,Uncategorized,Size,s,product.metafields.shopify.size,red,s; m; l,draft
        tee,,,,m,,,,
        tee,,,,l,,,,
        mug,Mug,Home > Mugs,Title,Default Title,,red; navy-blue,,active
    """)


def test_changes_that_could_delete_variants_or_not_be_imported_are_refused(tmp_path):
    with pytest.raises(InputError, match="delete variants"):
        Export(tmp_path, "Handle,Title,Type\na,Tee,\n", attributes=["Type"]).changes()
    with pytest.raises(InputError, match=r"in \.csv"):
        Export(tmp_path, EXPORT, attributes=["Type"]).catalogue.check_changes(tmp_path / "c.tsv")
