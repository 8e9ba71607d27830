import pytest
from exports import Export
from support import write_rows

from mm_attr import Layout, evaluate, load_catalogue


def test_any_listed_value_is_right_and_paths_can_be_cut(predictor, tmp_path):
    rows = [["title", "type", "path"], ["red tee", "Vest, t-shirt", r"A > B\, C > D, E"]]
    source = write_rows(tmp_path / "in.csv", rows)
    assert evaluate(source, predictor, Layout(list_separator=","))["chain_accuracy"] == 1
    assert evaluate(source, predictor)["chain_accuracy"] == 0
    (product,) = load_catalogue(source, Layout(path="path", list_separator=",", max_depth=2))
    assert product["labels"] == {"path": [["A", "B, C"], ["E"]]}


@pytest.mark.parametrize("value", ["=1+1", "-5 C", "@home", "+1+1"])
def test_a_formula_is_written_only_where_nothing_would_run_it(tmp_path, value):
    text = Export(tmp_path, "title,size\nTee,\n", attributes=["size"])
    lines = Export(tmp_path, '{"title": "Tee", "size": ""}', name="a.jsonl", attributes=["size"])
    assert text.catalogue.labels.written("size", value) == ""
    assert lines.catalogue.labels.written("size", value) == value


@pytest.mark.parametrize("value", ["-5", "+1.5", "-0,5", "10²"])
def test_a_plain_number_is_no_formula(tmp_path, value):
    export = Export(tmp_path, "title,size\nTee,\n", attributes=["size"])
    assert export.catalogue.labels.written("size", value) == value
