from dataclasses import replace

import pytest
from exports import Export

from mm_attr import InputError, Layout
from mm_attr.catalogue.reader import Catalogue

COLOUR = "Color (product.metafields.shopify.color-pattern)"
SHOPIFY = f"Handle,Title,Tags,Product Category,{COLOUR}\na,Tee,,,\nb,Cap,,,red\n"
WOO = "ID,Name,Categories,Attribute 1 name,Attribute 1 value(s)\na,Tee,,,\n"
MAGENTO = "sku,name,categories,additional_attributes\na,Tee,,\nb,Cap,,fit={}\n"
FEED = "id,title,item_group_id,color\na,Tee,,\n"
PLAIN = 'id,title,c\na,Tee,\nb,Cap,"{}"\n'


def remembering(tmp_path, text, **layout):
    return Export(tmp_path, text, Export(tmp_path, text, **layout).saved_layout())


@pytest.mark.parametrize(
    ("text", "layout", "value", "cell", "members"),
    [
        (SHOPIFY, {"attributes": [COLOUR]}, "Marrón; 3-4", "marron; 3-4", ["marron", "3-4"]),
        (SHOPIFY, {"attributes": ["Tags"]}, "New; Sale", "New, Sale", None),
        (WOO, {"path": "Categories"}, "A > B, C; D", r"A > B\, C, D", None),
        (MAGENTO.format("x"), {"path": "categories"}, "R > A/B; R > C", r"R/A\/B,R/C", None),
        (MAGENTO.format("x"), {"attributes": ["fit"]}, "Slim; Tall", "Slim|Tall", None),
        (MAGENTO.format('"x"'), {"attributes": ["fit"]}, "A=1, B=2; C", "A=1, B=2|C", None),
        (FEED, {"attributes": ["color"]}, "Red; Tan", "Red/Tan", None),
        (PLAIN.format("x"), {"list_separator": "|"}, "A|B; C", r"A\|B|C", None),
        (PLAIN.format("x | y"), {"list_separator": "|"}, r"A\; B; C", "A; B | C", ["A; B", "C"]),
        (PLAIN.format('[""x""]'), {"list_separator": ","}, "A, B; C", '["A, B", "C"]', None),
        (
            PLAIN.format('[""x >> y""]'),
            {"path": "c", "list_separator": ","},
            "A > B; C",
            '["A >> B", "C"]',
            None,
        ),
    ],
)
def test_a_set_is_spelt_as_its_file_would_and_reads_back(
    tmp_path, text, layout, value, cell, members
):
    layout = layout if layout.keys() & {"path", "attributes"} else layout | {"attributes": ["c"]}
    export = remembering(tmp_path, text, **layout)
    (name,) = export.catalogue.remembered.sets
    assert export.catalogue.labels.written(name, value) == cell
    export.filled(a={name: value})
    filled = Catalogue(tmp_path / "filled.csv", Layout(), export.catalogue.remembered)
    number, row = next(filled.numbered_rows())
    assert filled.product(row, number).labels[name] == (members or value.split("; "))


@pytest.mark.parametrize(
    ("text", "layout", "value"),
    [
        (MAGENTO.format("x"), {"path": "categories"}, "R > A; R > B, C"),
        (MAGENTO.format("x"), {"attributes": ["fit"]}, "A, B; C=1"),
        (SHOPIFY, {"attributes": ["Tags"]}, "New; Red, white"),
        (FEED, {"attributes": ["color"]}, "Red; N/A"),
        (FEED, {"attributes": ["color"]}, "Red; Tan; Blue; Pink"),
        (PLAIN.format("x"), {"attributes": ["c"], "list_separator": "|"}, "=1; A"),
        (PLAIN.format("x"), {"attributes": ["c"], "list_separator": "|", "none": ["no"]}, "A; No"),
    ],
)
def test_a_set_that_the_file_cannot_hold_is_not_written(tmp_path, text, layout, value):
    labels = remembering(tmp_path, text, **layout).catalogue.labels
    assert labels.written(labels.sets[0], value) == ""


def test_a_platforms_category_is_one_path(tmp_path):
    for separator in (None, ","):
        options = {"path": "Product Category", "attributes": [COLOUR], "list_separator": separator}
        assert Export(tmp_path, SHOPIFY, **options).saved_layout().sets == (COLOUR,)


def test_an_earlier_model_writes_one_value(tmp_path):
    text = PLAIN.format("x|y")
    saved = Export(tmp_path, text, attributes=["c"], list_separator="|").saved_layout()
    assert Export(tmp_path, text, replace(saved, sets=())).filled(a={"c": "A; B"})[1][2] == "A; B"


def test_a_shops_model_writes_its_sets_in_a_plain_table(tmp_path):
    saved = Export(tmp_path, FEED, attributes=["color"]).saved_layout()
    export = Export(tmp_path, "id,title,color\na,Tee,\nb,Cap,Red; Tan", saved)
    assert export.products["b"].labels == {"color": ["Red", "Tan"]}
    assert export.filled(a={"color": "Red; Blue"})[1][2] == "Red; Blue"


def test_a_label_for_no_value_is_learnt_remembered_and_never_written(tmp_path):
    text = """
    id,title,item_group_id,color,gender,product_type
    a,Mug,,n/a, N/A ,N/A
    b,Tee,,Red/None,,Tops
    """
    options = {"attributes": ["color", "gender"], "path": "product_type", "none": ["N/A", "none"]}
    export = remembering(tmp_path, text, **options)
    assert export.blanks() == {"a": [], "b": ["gender"]}
    assert export.products["a"].labels == {"product_type": [], "color": [""], "gender": [""]}
    assert export.catalogue.to_dataset()["labels"][:] == [
        {"product_type": [], "color": [""], "gender": [""]},
        {"product_type": [["Tops"]], "color": ["Red"], "gender": []},
    ]
    assert [export.catalogue.labels.written("gender", v) for v in ("", "NONE")] == ["", ""]
    single = Export(tmp_path, text, attributes=["gender"], none=["n/a"]).catalogue.to_dataset()
    assert single["labels"][:] == [{"gender": ""}, {"gender": None}]


@pytest.mark.parametrize("text", [" ", "TBD"])
def test_a_blank_cannot_also_mean_no_value(text):
    with pytest.raises(InputError, match="Give --none another"):
        Layout(blanks=["tbd"], none=[text])
