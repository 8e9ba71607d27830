"""Several people at the review's routes."""

import html
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from fastapi.testclient import TestClient
from reviews import MODEL, TITLES, Reviewer, fill_shop, reopen
from support import read_products, served, write_rows

from mm_attr import Layout, fill
from mm_attr.serving.app import create_app


def client_for(session):
    return TestClient(create_app(MODEL, review=session.review), "http://localhost")


@pytest.fixture
def client(tmp_path):
    return client_for(fill_shop(tmp_path))


def places(cells):
    return {(cell["key"], cell["attribute"]) for cell in cells}


@pytest.mark.parametrize("mode", ["grid", "product", "cell"])
def test_reviewers_get_different_work_and_their_own_undo(tmp_path, mode):
    rows = [[f"{title} {number}", "", "", "", ""] for number in range(6) for title in TITLES]
    client = client_for(fill_shop(tmp_path, rows))
    one, two = Reviewer(client, "one", mode=mode), Reviewer(client, "two", mode=mode)
    first, second = one.post("show"), two.post("show")
    assert not places(first) & places(second)
    one.say(first)
    two.say(second)
    assert one.post("undo") == first
    one.post("undo")
    assert reopen(tmp_path).decisions().keys() == places(second)


def test_a_conflict_is_shown_and_the_first_answer_stands_until_overruled(client, tmp_path):
    one, two = Reviewer(client, "one", attribute="colour"), Reviewer(client, "two")
    cell = one.post("show")[0]
    one.say([cell], value="Red")
    two.say([cell], value="Green")
    assert "they decided <b>Red</b>, and you decided <b>Green</b>" in two.text
    assert list(reopen(tmp_path).decisions().values()) == ["Red"]
    two.say([cell], value="Green", seen=1)
    assert list(reopen(tmp_path).decisions().values()) == ["Green"]
    two.post("undo")
    assert list(reopen(tmp_path).decisions().values()) == ["Red"]


def test_a_step_that_is_sent_twice_is_saved_once(client, tmp_path):
    cells = (reviewer := Reviewer(client)).post("show")
    reviewer.say(cells)
    reviewer.say(cells)
    assert "Someone else" not in reviewer.text
    assert len(reopen(tmp_path).record.answers()) == len(cells)


def test_the_next_cell_agrees_with_the_last_answer(client):
    reviewer = Reviewer(client, mode="cell", search="slim TEE")
    (kind,) = reviewer.say(reviewer.post("show"), value="bottoms")
    assert kind["value"] in {"Trousers", "Shorts", "Skirt"}


def test_a_rejected_value_is_not_suggested_again(client):
    reviewer = Reviewer(client, attribute="colour", search="red")
    (before,) = reviewer.post("show")
    (after,) = reviewer.say([before], "rejected")
    assert (before["value"], places([after])) == ("Red", places([before]))
    assert after["value"] != "Red"


def test_a_mistyped_value_is_offered_its_neighbours_and_needs_confirming(client):
    cell = (reviewer := Reviewer(client, attribute="type")).post("show")[0]
    about = {"key": cell["key"], "attribute": "type"}
    offered = client.post("/page/review/values", json=about | {"query": "Skrit"}).text
    assert 'data-value="Skirt" data-kind="near"' in offered
    assert 'data-value="Skrit" data-kind="new"' in offered
    said = [about | {"kind": "decided", "value": "Skrit"}]
    assert "Did you mean 'Skirt'" in client.post("/page/review/decide", json={"said": said}).text
    reviewer.say([cell], value="Skrit", is_new=True)
    assert "1 decided" in reviewer.text


def test_a_path_is_found_by_any_part_and_a_mistyped_one_is_refused(tmp_path):
    nodes = ["Clothes", "Clothes > Tops", "Clothes > Tops > Tank Tops", "Home", "Home > Fish Tanks"]
    (taxonomy := tmp_path / "taxonomy.txt").write_text("\n".join(nodes))
    source = write_rows(tmp_path / "in.csv", [["title", "path"], ["Red vest", ""]])
    review = fill(source, None, tmp_path / "f.csv", Layout(path="path", taxonomy=taxonomy)).review
    client = TestClient(create_app(review=review), "http://localhost")
    (cell,) = Reviewer(client).post("show")
    about = {"key": cell["key"], "attribute": "path"}
    found = client.post("/page/review/values", json=about | {"query": "tank clo"}).text
    assert re.findall('data-value="(.*?)" data-kind="known"', html.unescape(found)) == [nodes[2]]
    said = [about | {"kind": "decided", "value": "Clothes > Tops > Tnak Tops"}]
    refusal = client.post("/page/review/decide", json={"said": said})
    assert f"Did you mean {nodes[2]!r}" in refusal.json()["detail"]


def test_a_spot_check_measures_the_written_cells_and_removes_the_wrong_one(tmp_path):
    session = fill_shop(tmp_path, precision=0)
    reviewer = Reviewer(client_for(session), status="check")
    wrong, *right = reviewer.post("show")
    reviewer.say(right)
    reviewer.say([wrong], "rejected")
    assert "19 of 20 right, so 76% to 99%" in reviewer.text
    reviewer.post("finish")
    row = read_products(tmp_path / "filled.reviewed.csv")[session.opened.rows[wrong["key"]]]
    assert [name for name, cell in row.items() if not cell] == [wrong["attribute"]]


def test_a_second_fill_shows_in_a_running_server(client, tmp_path):
    reviewer = Reviewer(client, attribute="type")
    decided = len(reviewer.post("show"))
    reviewer.say(reviewer.cells)
    fill_shop(tmp_path, [[title, "", "", "Red", ""] for title in TITLES])
    reviewer.post("show")
    assert f"<b>{15 - decided} left</b>, {decided} decided" in reviewer.text


def test_killing_the_server_loses_no_acknowledged_decision(tmp_path):
    rows = [[f"{title} {number}", "", "", "", ""] for number in range(200) for title in TITLES]
    review, acknowledged = fill_shop(tmp_path, rows).review, {}

    def work(address, name):
        with httpx.Client(base_url=address, timeout=60) as client, suppress(httpx.TransportError):
            (reviewer := Reviewer(client, name)).post("show")
            while cells := reviewer.cells[:2]:
                reviewer.say(cells)
                acknowledged.update({(c["key"], c["attribute"]): c["value"] for c in cells})

    for delay in random.Random(0).sample(range(400), 3):
        with ThreadPoolExecutor(4) as pool, served("--review", review, "--model", MODEL) as server:
            goal, workers = (
                len(acknowledged) + 16,
                [pool.submit(work, server[0], n) for n in "abcd"],
            )
            while len(acknowledged) < goal and not any(each.done() for each in workers):
                time.sleep(0.01)
            time.sleep(delay / 1000)
        assert [each.result() for each in workers] == [None] * 4
        assert len(acknowledged) >= goal
        assert acknowledged.items() <= reopen(tmp_path).decisions().items()
