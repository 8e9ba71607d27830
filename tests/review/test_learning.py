"""From no labels to a finished catalogue, with a model that learns meanwhile."""

import random
import string

import pytest
from fastapi.testclient import TestClient
from reviews import Reviewer
from support import read_products, write_rows

from mm_attr import AttributePredictor, Layout, ReviewSession, fill
from mm_attr.review.board import State
from mm_attr.review.workbench import Workbench
from mm_attr.serving.app import create_app
from mm_attr.workflows.demo import drawings

# Nothing in a title hints at its aisle, so only the decisions can teach it.
AISLES = dict(zip(drawings.FABRICS, ["North", "South", "East"], strict=False))


def aisle_of(title):
    return AISLES[title.split()[1]]


@pytest.fixture
def review(tmp_path):
    generator = random.Random(0)
    names = ("".join(generator.choices(string.ascii_lowercase, k=7)) for _ in range(150))
    titles = [f"{name} {generator.choice(list(AISLES))} tee {name[::-1]}" for name in names]
    source = write_rows(tmp_path / "shop.csv", [["title", "aisle"], *([t, ""] for t in titles)])
    values = [["attribute", "value"], *(["aisle", name] for name in AISLES.values())]
    layout = Layout(values=write_rows(tmp_path / "values.csv", values))
    return fill(source, None, tmp_path / "filled.csv", layout).review


def decide_some(session, count):
    for key, name in session.cells[:: len(session.cells) // count]:
        session.decide(key, name, aisle_of(session.board.products[session.opened.rows[key]].text))


def test_cells_become_sure_and_are_written_but_never_learnt(review, caplog):
    decide_some(session := ReviewSession(review), 45)
    out, decided, model = Workbench(session).finish()
    sure = session.board.counts()[State.SURE]
    written = [row for row in read_products(out) if row["aisle"]]
    assert sure > 10
    assert len(written) == decided + sure
    assert all(row["aisle"] == aisle_of(row["title"]) for row in written)
    assert ReviewSession(review).board.counts() == session.board.counts()

    predictor = AttributePredictor.from_pretrained(model)
    assert predictor.model.config.recipe["rows"] == decided
    assert [predictor.predict(f"Plain {fabric} tee")["aisle"] for fabric in AISLES] == [
        *AISLES.values()
    ]
    with caplog.at_level("INFO", "mm_attr"):
        fill(out, None, out.with_name("next.csv"), Layout(["aisle"]))
    assert f"{sure} cells are set aside" in caplog.text


def test_the_page_learns_in_the_background_and_gives_the_catalogue(review):
    session = ReviewSession(review)
    titles = dict(zip(session.opened.keys, (p.text for p in session.board.products), strict=True))
    with TestClient(create_app(review=review), "http://localhost") as client:
        (reviewer := Reviewer(client)).post("show")
        asked = 0
        while cells := reviewer.cells:
            asked += len(cells)
            reviewer.say([cell | {"value": aisle_of(titles[cell["key"]])} for cell in cells])
            while 'data-learning="true"' in client.post("/page/review/progress").text:
                pass
            reviewer.post("show")
        assert asked < 0.8 * len(titles)
        reviewer.post("finish")
        assert "improved model is in filled.model" in reviewer.text
        finished = client.get("/page/review/finished").text.splitlines()[1:]
    assert finished == [f"{title},{aisle_of(title)}" for title in titles.values()]
