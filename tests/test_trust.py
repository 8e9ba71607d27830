"""Confidences, the precision threshold, the review file, the report and the audit."""

import json
import math
import random
import re

import pytest
import torch
from support import SCHEMA, random_inputs, read_products, read_rows, write_rows
from test_generation import LEGAL, build, exact_log_probability

from mm_attr import AttributePredictor, InputError, Layout, audit, fill
from mm_attr.data.synthetic import COLOURS
from mm_attr.inference.backend import Backend
from mm_attr.inference.calibration import Calibration, Curve, sure_choices
from mm_attr.inference.marginals import Estimate, read_beams
from mm_attr.inference.prediction import UNFAMILIAR, Prediction
from mm_attr.metrics.trust import calibration_error


def overconfident(count, seed):
    """Cells whose raw odds are the square of their true odds."""
    generator = random.Random(seed)
    chances = [generator.betavariate(5, 1) for _ in range(count)]
    return [(p**2 / (p**2 + (1 - p) ** 2), generator.random() < p) for p in chances]


def test_calibration_mends_overconfidence_and_reaches_its_precision_on_new_cells():
    curve, new = Curve.fit([[cell] for cell in overconfident(4000, 0)]), overconfident(8000, 1)
    scaled = [(curve.scale(raw), right) for raw, right in new]
    assert calibration_error(scaled) < 0.02 < 0.06 < calibration_error(new)
    threshold = curve.threshold(0.95)
    written = [right for confidence, right in scaled if confidence >= threshold]
    assert 0.94 < sum(written) / len(written) < 0.97


def test_an_easy_attribute_still_needs_eighty_percent_and_few_labels_prove_nothing():
    assert Curve.fit([[(0.99, True)]] * 500).threshold(0.95) == 0.8
    assert Curve.fit([[(0.99, True)]] * 15).threshold(0.95) == math.inf


def test_a_path_backs_off_to_the_deepest_sure_ancestor():
    calibration = Calibration({"both": {"path": Curve.fit([[(0.99, True)]] * 500)}}, 1, {})
    choices = [("A > B > C", 0.5), ("A > B", 0.9), ("A", 0.99)]
    prediction = Prediction({"path": "A > B > C"}, estimates={"path": Estimate(choices, [])})
    assert sure_choices(prediction, calibration, 0.95) == {"path": ("A > B", 0.9)}
    assert sure_choices(prediction, calibration, 0) == {"path": ("A > B > C", 0.5)}


def test_a_confidence_counts_the_doubt_about_earlier_attributes():
    model, inputs = build(), random_inputs(1)
    model.generation_config.num_beams = len(LEGAL)
    known = torch.tensor([SCHEMA.encode({})])
    (values,), (estimates,) = read_beams(Backend(model).search(inputs, known), SCHEMA, known, 3)
    for name, value in values.items():
        chains = [chain for chain in LEGAL if chain[name] == value]
        exact = sum(math.exp(exact_log_probability(model, inputs, chain)) for chain in chains)
        assert estimates[name].choices == [(value, pytest.approx(exact, abs=1e-4))]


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
    assert list(doubtful) == [
        "id",
        "attribute",
        "value",
        "confidence",
        "filled",
        "alternatives",
        "problem",
    ]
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
    assert 'class="cells"' in page
    assert {source[:15] for source in re.findall('(?:src|href)="([^"]*)', page)} == {
        "data:image/jpeg"
    }


def test_when_nothing_qualifies_it_says_why(predictor, fresh_catalogue, tmp_path):
    summary = fill(fresh_catalogue, predictor, tmp_path / "out.csv", precision=0.999)
    assert read_rows(tmp_path / "out.csv") == read_rows(fresh_catalogue)
    assert re.search("Nothing was filled for type: its .* held-out labels", str(summary))


def test_a_model_without_calibration_writes_only_when_told_to(model_folder, catalogue, tmp_path):
    predictor = AttributePredictor.from_pretrained(model_folder)
    predictor.calibration = None
    with pytest.raises(InputError, match="--precision 0"):
        fill(catalogue, predictor, tmp_path / "out.csv")


def test_one_command_learns_fills_and_keeps_its_model(command, catalogue, tmp_path):
    options = ["--attributes=type", "--inputs=text", "--epochs=2"]
    command("fill", catalogue, "--out", tmp_path / "out.csv", *options)
    assert all(row["type"] for row in read_products(tmp_path / "out.csv"))
    again = ["fill", catalogue, "--model", tmp_path / "out.model", "--out", tmp_path / "again.csv"]
    command(*again)
    assert read_rows(tmp_path / "again.csv") == read_rows(tmp_path / "out.csv")
    assert "Leave those options out" in command(*again, "--epochs=2", fails=True)
    assert "--precision" in command(*again, "--precision=95", fails=True)


def test_the_audit_ranks_swapped_labels_first(catalogue, tiny_recipe, tmp_path):
    products = [product for product in read_products(catalogue) if product["type"]]
    for product in products[:5]:
        product["type"] = "Vest" if product["type"] != "Vest" else "Skirt"
    rows = [[product[name] for name in ("id", "title", "type")] for product in products]
    source = write_rows(tmp_path / "in.csv", [["id", "title", "type"], *rows])
    audit(source, tmp_path / "audit.csv", Layout(attributes=["type"]), tiny_recipe(epochs=5))
    truth = {product["id"]: product["type"] for product in read_products(catalogue)}
    top = read_products(tmp_path / "audit.csv")[:5]
    assert {r["id"]: r["suggestion"] for r in top} == {
        p["id"]: truth[p["id"]] for p in products[:5]
    }
