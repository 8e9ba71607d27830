"""Copying values out of titles, through each interface."""

import random
import string

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from support import read_products, write_rows
from transformers import AutoModel, pipeline

from mm_attr import (
    AttributePredictor,
    Layout,
    MultimodalSequentialForAttributes,
    SpanExtractor,
    audit,
    evaluate,
    export_onnx,
    fill,
    load_extraction,
    train,
)
from mm_attr.attributes.training.extractor import learner
from mm_attr.serving.app import create_app

KINDS = {"shampoo": "Hair", "conditioner": "Hair", "lotion": "Skin", "soap": "Skin"}
LAYOUT = Layout(["area", "brand", "volume"], none=["-"])


def products(count, seed=0):
    """No brand recurs. The columns write `BRAND` and `500 ml`, and titles `Brand` and `500ml`."""
    generator = random.Random(seed)
    for _ in range(count):
        brand = "".join(generator.choices(string.ascii_lowercase, k=6)).title()
        kind, volume = generator.choice(list(KINDS)), generator.randrange(10, 900)
        has_volume, pack = generator.random() < 0.8, generator.randrange(2, 30)
        title = f"{brand} mild {kind}{f' {volume}ml' * has_volume}, pack of {pack}"
        yield title, KINDS[kind], brand.upper(), f"{volume} ml" if has_volume else "-"


def write_shop(file, rows):
    return write_rows(file, [["title", *LAYOUT.attributes], *rows])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copying")
    train(write_shop(folder / "shop.csv", products(120)), folder / "model", LAYOUT)
    return folder / "model"


def test_fill_copies_new_values_as_the_column_writes_them(model, tmp_path):
    truth = list(products(60, seed=1))
    source = write_shop(tmp_path / "in.csv", [[title, "", "", ""] for title, *_ in truth])
    summary = fill(source, model, tmp_path / "out.csv", report=tmp_path / "report.html")
    rows = [tuple(row.values()) for row in read_products(tmp_path / "out.csv")]
    cells = [
        pair for row in zip(rows, truth, strict=True) for pair in list(zip(*row, strict=True))[2:]
    ]
    assert all(ours in ("", right) and ours != "-" for ours, right in cells)
    assert sum(ours == right for ours, right in cells) > 0.7 * len(cells)
    lines = {(x["title"], x["attribute"]): x["quote"] for x in read_products(summary.review)}
    for title, _, brand, volume in truth:
        assert f"«{brand.title()}» mild" in lines[title, "brand"]
        assert ((title, "volume") in lines) == (volume != "-")


def test_every_interface_gives_the_copies(model, tmp_path):
    title, wanted = "Qwerty mild soap 75ml, pack of 3", {"brand": "QWERTY", "volume": "75 ml"}
    wanted = {"area": "Skin"} | wanted
    export_onnx(model, tmp_path / "exported")
    for folder in (model, tmp_path / "exported"):
        assert AttributePredictor.from_pretrained(folder).predict(title) == wanted
    assert pipeline("product-attributes", model=str(model))(title) == wanted
    client = TestClient(create_app(model), "http://localhost")
    answer = client.post("/predict", json={"title": title, "known": {"brand": "Mine"}}).json()
    assert answer["values"] == wanted | {"brand": "Mine"}
    assert answer["quotes"] == {"volume": "Qwerty mild soap «75ml», pack of 3"}
    assert "«Qwerty»" in client.post("/page/try", json={"title": title, "attribute": "brand"}).text
    assert isinstance(AutoModel.from_pretrained(model / "extractor"), SpanExtractor)
    assert MultimodalSequentialForAttributes.from_pretrained(model).schema.names == ["area"]
    scores = evaluate(write_shop(tmp_path / "new.csv", products(40, seed=2)), model)
    assert scores["chain_accuracy"] > 0.9


def test_audit_finds_a_value_that_the_text_contradicts(tmp_path):
    rows = [list(row) for row in products(80)]
    rows[7][2], right = "OTHER", rows[7][2]
    audit(write_shop(tmp_path / "shop.csv", rows), tmp_path / "suspects.csv", LAYOUT)
    first = read_products(tmp_path / "suspects.csv")[0]
    assert (first["id"], first["suggestion"]) == ("8", right)


def copied(rows, layout, column):
    return list(fill(pd.DataFrame(rows), None, None, layout, precision=0)[column])


def test_with_no_labels_a_name_leads_to_its_unit_or_its_heading():
    titles = ["Jam 2 jars 340 g, Origin: Kent", "Tea for 4, 1.5 kg. Origin: Assam", "Gift card"]
    rows = {"title": titles, "weight": "", "origin": ""}
    assert copied(rows, Layout(["weight", "origin"]), "weight") == ["340 g", "1.5 kg", ""]
    assert copied(rows, Layout(["weight", "origin"]), "origin") == ["Kent", "Assam", ""]


def test_a_script_without_spaces_and_the_end_of_a_long_description_are_read():
    codes = [
        f"{a}{b}-{n}" for a, b, n in zip("ABCDEFGH" * 4, "XYZW" * 8, range(300, 332), strict=True)
    ]
    rows = {
        "title": [f"電気ケトル{number}号" for number in range(32)],
        "description": [
            "すぐに沸く、軽くて丈夫な本体です。" * 40 + f"型番{code}の新品" for code in codes
        ],
        "model": [*codes[:-2], "", ""],
    }
    assert copied(rows, Layout(["model"]), "model") == codes


def test_a_set_has_every_value_that_the_text_states():
    brands = [title.split()[0] for title, *_ in products(120)]
    fits = [brands[start : start + 1 + start % 2] for start in range(0, 120, 3)]
    titles = [f"Filter, fits {' and '.join(each)} machines" for each in fits]
    rows = {"title": titles, "fits": [*map(";".join, fits[:-2]), "", ""]}
    found = copied(rows, Layout(["fits"], list_separator=";"), "fits")[-2:]
    assert [set(cell.split(";")) for cell in found] == list(map(set, fits[-2:]))


def test_a_copied_formula_is_not_written_into_a_csv(model, tmp_path):
    source = write_shop(tmp_path / "in.csv", [["=Qwerty mild soap -75ml, pack of 3", "", "", ""]])
    review = fill(source, model, tmp_path / "out.csv", precision=0).review
    cells = [*list(read_products(tmp_path / "out.csv")[0].values())[1:]]
    cells += [cell for line in read_products(review) for cell in line.values()]
    assert "'=Qwerty mild soap -75ml, pack of 3" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "-"))]


def test_a_fine_tuned_encoder_is_saved_and_vouched_for(tmp_path, monkeypatch):
    for name, value in {"GOOD_ENOUGH": 2, "MIN_TUNING_STEPS": 40, "TUNING_PASSES": 1}.items():
        monkeypatch.setattr(learner, name, value)
    rows = [(title, "", *rest) for title, _, *rest in products(300)]
    layout = Layout(["brand", "volume"], none=["-"])
    train(write_shop(tmp_path / "shop.csv", rows), tmp_path / "model", layout)
    assert SpanExtractor.from_pretrained(tmp_path / "model" / "extractor").encoder
    scores = evaluate(write_shop(tmp_path / "new.csv", products(60, seed=1)), tmp_path / "model")
    assert scores["chain_accuracy"] > 0.9
    assert scores["coverage"] > 0.5


def test_the_corpus_loader_tells_unlisted_from_none(tmp_path):
    lines = '{"input": "Acme tea", "target_scores": {"Brand": {"Acme": 1}, "Size": {"n/a": 1}}}\n'
    lines += '{"input": "Tea", "target_scores": {}}\n'
    for name in ("train", "test"):
        (tmp_path / f"{name}.jsonl").write_text(lines)
    assert load_extraction(tmp_path)["test"]["labels"][:] == [
        {"Brand": ["Acme"], "Size": [""]},
        {"Brand": [], "Size": []},
    ]
