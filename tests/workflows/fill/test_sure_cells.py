"""Which cells are written, and what the review file and the report say of the others."""

import json
import re

import pytest
from support import read_products, read_rows, write_rows

from mm_attr import AttributePredictor, InputError, fill
from mm_attr.attributes.decoding.prediction import UNFAMILIAR
from mm_attr.workflows.demo.drawings import COLOURS


@pytest.fixture
def filled(predictor, tmp_path):
    rows = [
        ["sure", "Slim red linen chinos"],
        ["no colour", "Slim linen chinos"],
        ["=cmd()", "<script>alert(1)</script> Fender Stratocaster &lt;script&gt; amplifier pedal"],
    ]
    source = write_rows(tmp_path / "in.csv", [["id", "title"], *rows])
    summary = fill(source, predictor, tmp_path / "out.csv", report=tmp_path / "report.html")
    review = {(r["id"], r["attribute"]): r for r in read_products(tmp_path / "out.review.csv")}
    return read_products(tmp_path / "out.csv"), review, summary


def test_only_sure_cells_are_written_and_every_blank_is_reviewed(filled):
    (sure, no_colour, _), review, summary = filled
    assert (sure["type"], no_colour["type"], no_colour["colour"]) == ("Trousers", "Trousers", "")
    assert len(review) == summary.filled_cells + summary.review_cells == 12
    assert sum(line["filled"] == "true" for line in review.values()) == summary.filled_cells
    doubtful = review["no colour", "colour"]
    released = ["id", "attribute", "value", "confidence", "filled", "alternatives", "problem"]
    assert list(doubtful) == [*released, "quote", "title", "decision", "key"]
    assert float(doubtful["confidence"]) < 0.6
    assert {doubtful["value"], *json.loads(doubtful["alternatives"])} <= set(COLOURS)


def test_a_foreign_product_is_left_and_its_text_stays_text(filled, tmp_path):
    (*_, guitar), review, summary = filled
    assert (guitar["id"], guitar["type"], summary.problems.counts[UNFAMILIAR]) == ("=cmd()", "", 1)
    assert "unlike" in review["'=cmd()", "type"]["problem"]
    page = (tmp_path / "report.html").read_text()
    assert "=cmd()" in page
    assert "<script" not in re.sub("</?span[^>]*>", "", page)


def test_the_report_shows_photos_and_attention(predictor, fresh_catalogue, tmp_path):
    report = tmp_path / "report.html"
    fill(fresh_catalogue, predictor, tmp_path / "out.csv", precision=0.999, report=report)
    page = report.read_text()
    assert "predicted from text and photos" in page
    assert "words that the model attended to" in page
    assert {source[:15] for source in re.findall('(?:src|href)="([^"]*)', page)} == {
        "data:image/jpeg"
    }


def test_when_nothing_qualifies_it_says_why(predictor, fresh_catalogue, tmp_path):
    summary = fill(fresh_catalogue, predictor, tmp_path / "out.csv", precision=0.999)
    assert read_rows(tmp_path / "out.csv") == read_rows(fresh_catalogue)
    assert re.search(r"type +\| 0 of .* too few labels", str(summary))


def test_a_model_without_calibration_writes_only_when_told_to(model_folder, catalogue, tmp_path):
    predictor = AttributePredictor.from_pretrained(model_folder)
    predictor.calibration = None
    with pytest.raises(InputError, match="--precision 0"):
        fill(catalogue, predictor, tmp_path / "out.csv")


def test_one_command_learns_fills_and_keeps_its_model(command, catalogue, tmp_path):
    options = ["--attributes=type", "--inputs=text", "--epochs=2"]
    command("fill", catalogue, "--out", tmp_path / "out.csv", *options)
    assert sum(not row["type"] for row in read_products(tmp_path / "out.csv")) < 8  # of about 45
    again = ["fill", catalogue, "--model", tmp_path / "out.model", "--out", tmp_path / "again.csv"]
    command(*again)
    assert read_rows(tmp_path / "again.csv") == read_rows(tmp_path / "out.csv")
    assert "Leave those options out" in command(*again, "--epochs=2", fails=True)
    assert "--precision" in command(*again, "--precision=95", fails=True)


def test_the_report_of_a_run_without_photos_speaks_of_none(predictor, fresh_catalogue, tmp_path):
    pages = {}
    for inputs in ("both", "text"):
        report = tmp_path / f"{inputs}.html"
        fill(fresh_catalogue, predictor, tmp_path / f"{inputs}.csv", inputs=inputs, report=report)
        pages[inputs] = report.read_text().partition("<body>")[2]
    assert "photo" not in pages["text"]
    both, text = (
        re.search(r"<td>colour</td>.*?<td>([\d.]+)%</td></tr>", p, re.S)[1] for p in pages.values()
    )
    assert float(text) < float(both)  # many titles have no colour
