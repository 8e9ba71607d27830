from support import write_rows

from mm_attr import Layout, evaluate, load_catalogue


def test_any_listed_value_is_right_and_paths_can_be_cut(predictor, tmp_path):
    rows = [["title", "type", "path"], ["red tee", "Vest, t-shirt", r"A > B\, C > D, E"]]
    source = write_rows(tmp_path / "in.csv", rows)
    assert evaluate(source, predictor, Layout(list_separator=","))["chain_accuracy"] == 1
    assert evaluate(source, predictor)["chain_accuracy"] == 0
    (product,) = load_catalogue(source, Layout(path="path", list_separator=",", max_depth=2))
    assert product["labels"] == {"path": [["A", "B, C"], ["E"]]}
