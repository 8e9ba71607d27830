import pytest
from exports import Export, table

from mm_attr import InputError, Layout

PLAIN = "title,price,id,colour,fit\nTee,9,a,,Slim\n\nCap,5,b,Red,\nMug,3,,,\n"


def test_a_plain_table_gets_its_id_and_every_attribute(tmp_path):
    export = Export(tmp_path, PLAIN, Layout(["colour", "fit", "new"]))
    # b holds its value already, as in a merge.
    changes = export.changes(a={"new": "é"}, b={"colour": "Red"})
    assert changes == table("id,colour,fit,new\na,,Slim,é\nb,Red,,")
    assert export.count == 2


def test_a_product_with_no_id_is_left_out(tmp_path, caplog):
    export = Export(tmp_path, PLAIN, attributes=["colour"])
    assert (export.changes(**{"3": {"colour": "Red"}}), export.count) == ([["id", "colour"]], 0)
    assert "1 changed products have no id" in caplog.text


@pytest.mark.parametrize(
    ("text", "name", "cure"),
    [(PLAIN, "c.xlsx", "End --changes"), ("title,fit\na,", "c.csv", "--id")],
)
def test_what_cannot_be_imported_is_refused(tmp_path, text, name, cure):
    with pytest.raises(InputError, match=cure):
        Export(tmp_path, text, attributes=["fit"]).catalogue.check_changes(tmp_path / name)


def test_a_value_that_a_spreadsheet_would_run_stays_out_of_the_changes(tmp_path, caplog):
    text = '{"id": "a", "title": "Hat", "size": ""}\n{"id": "b", "title": "Cap", "size": ""}'
    export = Export(tmp_path, text, name="export.jsonl", attributes=["size"])
    assert export.changes(a={"size": "=1+1"}, b={"size": "-5"}) == [["id", "size"], ["b", "-5"]]
    assert "look like formulas" in caplog.text
