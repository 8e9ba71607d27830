import asyncio
import base64
import io
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from PIL import Image
from support import (
    FIXTURES,
    BlankPage,
    draw_shop,
    loopback_server,
    write_rows,
)

from mm_attr import AttributePredictor, fill
from mm_attr.search import SearchIndex
from mm_attr.serving import batching, guard
from mm_attr.serving.app import create_app

MODEL, TOKEN = FIXTURES / "format-1" / "model", "a-long-enough-token"
PHOTO = FIXTURES / "format-1" / "images" / "0001.png"


def encoded(content):
    return base64.b64encode(content).decode()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    draw_shop(folder := tmp_path_factory.mktemp("shop"))
    return folder


@pytest.fixture(scope="module")
def client(shop):
    with TestClient(create_app(MODEL, shop / "index"), "http://127.0.0.1:8000") as client:
        yield client


def test_the_endpoints_answer_as_the_library_does(client, shop):
    product = {"title": "Red tee", "photo": encoded(PHOTO.read_bytes()), "known": {"type": "Vest"}}
    one = client.post("/predict", json=product).json()
    predictor, index = AttributePredictor.from_pretrained(MODEL), SearchIndex(shop / "index")
    assert one["values"] == predictor.predict("Red tee", PHOTO, {"type": "Vest"})
    many = client.post("/predict", json={"products": [{}, product]}).json()
    assert (many[0]["values"]["type"], many[1]["values"]) == (None, one["values"])
    found = client.post("/search", json={"text": "dress", "where": {"colour": "Red"}}).json()
    assert [hit["id"] for hit in found] == [
        h.id for h in index.query("dress", where={"colour": "Red"})
    ]
    terms = client.post("/describe", json={"photo": product["photo"], "top": 3}).json()
    assert [each["term"] for each in terms] == [term for term, _ in index.describe(PHOTO, 3)]
    assert client.get("/health").json()["products"] == 40
    assert "POST /predict" in client.get("/docs").text
    assert len(client.get("/openapi.json").json()["paths"]) == 4


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/predict", {"known": {"size": "M"}}, "no attribute 'size'"),
        ("/predict", {"image": str(PHOTO)}, "Extra inputs"),
        ("/predict", {"photo": encoded(str(PHOTO).encode())}, "not a picture"),
        ("/predict", {"products": [{}] * 257}, "at most 256"),
        ("/predict", {"title": "x" * 20_001}, "at most 20000"),
        ("/search", {"text": "zxqv"}, "knows no word"),
        ("/search", {"text": "dress", "top": 201}, "200"),
        ("/describe", {"photo": ""}, "photo"),
    ],
)
def test_a_bad_request_is_told_why(client, path, body, message):
    response = client.post(path, json=body)
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_limits_on_pixels_bytes_and_load(client, monkeypatch):
    Image.new("1", (8000, 8000)).save(huge := io.BytesIO(), "PNG")
    assert "pixels" in client.post("/predict", json={"photo": encoded(huge.getvalue())}).text
    monkeypatch.setattr(guard, "MAX_BODY_BYTES", 100)
    assert client.post("/predict", json={"title": "x" * 200}).status_code == 413
    assert client.post("/predict", content=iter([b" " * 200])).status_code == 413  # no length
    monkeypatch.setattr(batching, "MAX_WAITING", 1)
    assert client.post("/predict", json={"products": [{}, {}]}).status_code == 503
    monkeypatch.setattr(guard, "MAX_REQUESTS", 0)
    assert client.get("/health").status_code == 503


def test_only_the_indexed_photos_are_served(client):
    assert client.get("/photo", params={"id": "0002"}).content.startswith(b"\xff\xd8")
    assert client.get("/photo", params={"id": str(PHOTO)}).status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://shop.example"},
        {"Origin": "http://127.0.0.1:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "shop.example:8000"},
        {"Host": "127.0.0.1.shop.example"},
    ],
)
def test_another_site_can_neither_read_nor_write(client, headers):
    assert client.get("/health", headers=headers).status_code == 403
    assert client.post("/page/review/undo", headers=headers).status_code == 403


def test_a_token_guards_everything(command):
    assert "needs a token" in command("serve", "--model", MODEL, "--host", "0.0.0.0", fails=True)
    client = TestClient(create_app(MODEL, token=TOKEN), "http://shop.example")
    assert {client.get(p).status_code for p in ("/", "/health", "/?token=wrong")} == {401}
    assert client.get("/health", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get(f"/?token={TOKEN}").url == "http://shop.example/"
    assert "--index" in client.post("/search", json={"text": "dress"}).text  # by the cookie


def test_waiting_requests_share_a_call_and_fail_alone():
    calls, release = [], threading.Event()

    def invert(numbers):
        calls.append(numbers)
        release.wait()
        return [1 / number for number in numbers]

    async def scenario():
        batcher = batching.Batcher(invert, ThreadPoolExecutor(1))
        first = asyncio.create_task(batcher([1]))
        await asyncio.sleep(0.05)
        rest = asyncio.gather(batcher([2, 4]), batcher([0]), batcher([5]), return_exceptions=True)
        await asyncio.sleep(0.05)
        release.set()
        return [await first, *await rest]

    one, two, failed, last = asyncio.run(scenario())
    assert calls[:2] == [[1], [2, 4, 0, 5]]
    assert (one, two, type(failed), last) == ([1], [0.5, 0.25], ZeroDivisionError, [0.2])


def test_a_review_of_text_alone_downloads_no_photo(tmp_path):
    with loopback_server(BlankPage) as server:
        source = write_rows(
            tmp_path / "in.csv", [["title", "image"], ["tee", f"{server.url}/a.jpg"]]
        )
        fill(source, MODEL, tmp_path / "filled.csv", inputs="text")
        app = create_app(MODEL, review=tmp_path / "filled.review.csv", inputs="text")
        screen = TestClient(app, "http://localhost").post("/page/review/show", json={}).text
    assert "tee" in screen
    assert "<img" not in screen
    assert server.requests == []


def test_the_try_view_shows_what_the_api_answers(client):
    product = {"title": "Red tee", "photo": encoded(PHOTO.read_bytes())}
    answer, view = (
        client.post("/predict", json=product).json(),
        client.post("/page/try", json=product),
    )
    assert all(f"{confidence:.1%}" in view.text for confidence in answer["confidences"].values())
    assert answer["sure"]
    assert re.findall("fill would write (.*?)<", view.text) == list(answer["sure"].values())
    assert "unlike the labelled ones" not in view.text
    stranger = client.post("/page/try", json={"title": "Cordless hammer drill with two batteries"})
    assert "unlike the labelled ones" in stranger.text
    assert "fill would write" not in stranger.text
