import io
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from PIL import Image
from support import loopback_server, write_rows

from mm_attr import InputError, Layout, fill, train
from mm_attr.catalogue.photos.downloads import PhotoDownloader
from mm_attr.errors import PhotoError

Image.new("RGB", (32, 32), "red").save(_file := io.BytesIO(), "PNG")
PHOTO = _file.getvalue()


class PhotoHost(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        kind, first_try = self.path.split("/")[1], self.server.requests.count(self.path) == 1
        if kind == "together":
            self.server.barrier.wait(timeout=5)
        if kind == "silent":
            time.sleep(0.5)
        statuses = {"gone": 404, "busy": 503, "flaky": 503 if first_try else 200}
        statuses |= {"wait": 429 if first_try else 200, "closed": 429}
        redirects = {"moved": "/ok", "loop": "/loop", "local": f"file://{__file__}"}
        body = {"page": b"<html>", "large": PHOTO * 1000}.get(kind, PHOTO)
        with suppress(ConnectionError):
            self.send_response(302 if kind in redirects else statuses.get(kind, 200))
            self.send_header("Location", redirects.get(kind, ""))
            if kind in ("wait", "closed"):
                self.send_header("Retry-After", self.server.retry_after)
            if kind == "cut":
                self.send_header("Content-Length", 2 * len(body))
            self.end_headers()
            for start in range(0, len(body), step := 1 if kind == "drip" else len(body)):
                self.wfile.write(body[start : start + step])
                time.sleep(0.05 * (kind == "drip"))

    def log_message(self, *_):
        pass


@pytest.fixture
def host():
    with loopback_server(PhotoHost) as server:
        yield server


@pytest.fixture
def downloader(tmp_path):
    return PhotoDownloader(tmp_path, backoff_seconds=0, max_bytes=10_000, total_seconds=1)


@pytest.mark.parametrize("kind", ["ok", "flaky", "moved"])
def test_a_photo_is_fetched_once(host, downloader, kind):
    url = f"{host.url}/{kind}"
    first, again, local, absent = downloader.fetch_all([url, url, "shirt.jpg", None])
    assert (Path(first).read_bytes(), again, local, absent) == (PHOTO, first, "shirt.jpg", None)
    host.requests.clear()
    assert PhotoDownloader(downloader.folder).fetch_all([url]) == [first]
    assert host.requests == []


@pytest.mark.parametrize(
    ("kind", "cause", "requests"),
    [
        ("gone", "status 404", 1),
        ("busy", "status 503", 3),
        ("cut", "connection failed", 3),
        ("page", "not a picture", 1),
        ("large", "over 10,000 bytes", 1),
        ("drip", "took over", 1),
        ("local", "http or https", 1),
        ("loop", "http or https", 6),
    ],
)
def test_a_failure_is_bounded_and_not_cached(host, downloader, kind, cause, requests):
    (result,) = downloader.fetch_all([f"{host.url}/{kind}"])
    assert isinstance(result, PhotoError)
    assert cause in str(result)
    assert len(host.requests) == requests
    assert not any(downloader.folder.iterdir())


def test_a_silent_host_times_out(host, tmp_path):
    downloader = PhotoDownloader(tmp_path, attempts=1, timeout_seconds=0.1)
    assert "timed out" in str(downloader.fetch_all([f"{host.url}/silent"])[0])


def test_downloads_overlap(host, tmp_path):
    host.barrier = threading.Barrier(8)  # none is answered until all have been asked for
    results = PhotoDownloader(tmp_path).fetch_all([f"{host.url}/together/{n}" for n in range(8)])
    assert all(isinstance(result, str) for result in results)


def test_training_and_filling_go_on_past_failed_downloads(host, tiny_recipe, tmp_path, caplog):
    rows = [[f"cap {n}", f"{host.url}/{'ok' if n % 10 else 'gone'}/{n}", "Red"] for n in range(30)]
    table = write_rows(tmp_path / "p.csv", [["title", "image", "colour"], *rows])
    train(table, tmp_path / "model", Layout(attributes=["colour"]), tiny_recipe())
    assert "unusable photo: 3" in caplog.text
    assert host.requests.count("/ok/1") == 1

    write_rows(table, [["title", "image"], *(row[:2] for row in rows)])
    summary = fill(table, tmp_path / "model", tmp_path / "filled.csv", precision=0)
    assert (summary.filled_cells, summary.problems.counts) == (30, {"unusable photo": 3})

    host.requests.clear()
    fill(table, tmp_path / "model", tmp_path / "filled.csv", inputs="text")
    assert host.requests == []


@pytest.mark.parametrize(("header", "least"), [("1", 1), ("soon", 0), (None, 1)])
def test_retry_after_is_honoured(host, downloader, header, least):
    host.retry_after, start = header or formatdate(time.time() + 2, usegmt=True), time.monotonic()
    (result,) = downloader.fetch_all([f"{host.url}/wait"])
    assert (Path(result).read_bytes(), len(host.requests)) == (PHOTO, 2)
    assert time.monotonic() - start >= least - 0.01


def test_a_host_that_asks_for_a_long_pause_is_left_alone(host, downloader):
    host.retry_after = "3600"
    for kind in ("closed", "ok"):
        assert "run again later" in str(downloader.fetch_all([f"{host.url}/{kind}"])[0])
    assert host.requests == ["/closed"]


def test_a_cache_that_cannot_be_written(
    host, predictor, tiny_recipe, catalogue, tmp_path, monkeypatch
):
    (tmp_path / "file").touch()  # unlike permissions, this stops root too
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "file" / "x"))
    assert fill(catalogue, predictor, tmp_path / "out.csv").filled_cells
    with pytest.raises(InputError, match="Set HF_ASSETS_CACHE"):
        PhotoDownloader().fetch_all([f"{host.url}/ok"])
    with pytest.raises(InputError, match="Set HF_ASSETS_CACHE"):
        train(catalogue, tmp_path / "model", Layout(["type"]), tiny_recipe())
