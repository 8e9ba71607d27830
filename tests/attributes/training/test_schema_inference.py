import pytest
from support import labelled

from mm_attr import InputError
from mm_attr.attributes.training.schema_inference import infer_schema
from mm_attr.schema.chain import Attribute, Schema


def shop_rows():
    kinds = [("Tops", "Shirt"), ("Tops", "Vest"), ("Shoes", "Boot"), ("Shoes", "Clog")]
    rows = [
        {"type": kind, "category": category, "gender": gender, "season": "All"}
        for category, kind in kinds
        for gender in ("Men", "Women")
        for _ in range(30)
    ]
    return [*rows, rows[0] | {"category": "Shoes", "season": "Winter"}]


def test_nesting_is_inferred_without_the_stray_pair():
    (nesting,) = infer_schema(labelled(shop_rows())).nestings
    assert (nesting.parent, nesting.child) == ("category", "type")
    assert ["Tops", "Shirt"] in nesting.pairs
    assert ["Shoes", "Shirt"] not in nesting.pairs


def test_values_that_occur_once_are_no_evidence_of_nesting():
    rows = [{"gender": "MW"[number % 2], "code": str(number)} for number in range(100)]
    assert infer_schema(labelled(rows)).nestings == []


def test_declared_nesting_replaces_the_inferred():
    (nesting,) = infer_schema(labelled(shop_rows()), [["gender", "type"]]).nestings
    assert nesting.parent == "gender"


@pytest.mark.parametrize(
    "nest",
    [[["type", "size"]], [["type", "gender", "type"]], [["gender", "type"], ["season", "type"]]],
)
def test_impossible_nesting_is_refused(nest):
    with pytest.raises(InputError, match="--nest"):
        infer_schema(labelled(shop_rows()), nest)


def test_likely_placeholders_are_pointed_out(caplog):
    schema = infer_schema(labelled([{"fit": "N/A"}, {"fit": "Slim"}] * 5))
    assert schema.knows("fit", "N/A")
    assert "--blank 'N/A'" in caplog.text


def test_spellings_of_one_value_are_one_class_in_the_commonest():
    cells = ["navy blue", "ＮＡＶＹ  Blue", *["Navy Blue"] * 8]
    paths = [["men", "shoes"], ["Men", "Hats"], *[["Men", "Shoes"]] * 8]
    rows = [{"path": [path], "colour": cell} for path, cell in zip(paths, cells, strict=True)]
    schema = infer_schema(labelled(rows, "path"))
    assert [a.values for a in schema.attributes] == [
        ["Men", "Men > Hats", "Men > Shoes"],
        ["Navy Blue"],
    ]
    chain = schema.encode({"path": "MEN>shoes", "colour": "navy blue"})
    assert schema.decode(chain) == {"path": "Men > Shoes", "colour": "Navy Blue"}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["a"] * 9 + [None] * 50, "9 labels.*at least 10"),
        (list(map(str, range(101))), "free text"),
        (list(map(str, range(20_001))) * 2, "limit is 20,000"),
    ],
    ids=["too few", "free text", "too many"],
)
def test_a_column_that_cannot_be_learnt(cells, message):
    with pytest.raises(InputError, match=message):
        infer_schema(labelled([{"notes": cell} for cell in cells]))


def test_a_zero_fraction_is_a_spelling_but_other_zeros_are_not():
    cells = ["2012", "2012", "2012.0", "2012", "7", "007", "007.0", "1.1", "1.10", "7"]
    schema = infer_schema(labelled([{"size": cell} for cell in cells]))
    assert schema.attributes[0].values == ["007", "007.0", "1.1", "1.10", "2012", "7"]
    assert schema.spellings("size", "7.00") == ["7"]


def test_a_saved_schema_keeps_both_spellings_of_a_number_as_labels():
    schema = Schema([Attribute("size", ["2012", "2012.0"])])
    for value in ("2012", "2012.0"):
        assert schema.decode(schema.encode({"size": value})) == {"size": value}


def test_a_datasets_path_has_the_same_depth_limit():
    with pytest.raises(InputError, match="33 levels"):
        infer_schema(labelled([{"path": [["a"] * 33]}] * 10, "path"))


@pytest.mark.parametrize(("unbranded", "scopes"), [(0, 1), (60, 0)])
def test_a_column_that_is_often_blank_is_no_category(unbranded, scopes):
    rows = [{"brand": "Acme", "fit": fit} for fit in ("Slim", "Loose")] * 15
    rows += [{"brand": "Bolt", "fit": None}] * 30 + [{"brand": None, "fit": "Slim"}] * unbranded
    assert len(infer_schema(labelled(rows)).scopes) == scopes
