"""The report and the review file can be passed on, and the server shows only the shop's photos."""

import re
import shutil

import pytest
from fastapi.testclient import TestClient
from support import FIXTURES, BlankPage, loopback_server, write_rows

from mm_attr import Layout, fill, index_catalogue
from mm_attr.catalogue.photos.locations import photo_name
from mm_attr.serving.app import create_app

SAVED = FIXTURES / "format-1"
MODEL, PHOTO = SAVED / "model", SAVED / "images" / "0001.png"


def fill_photos(folder, *photos, layout=None):
    rows = [[number, "tee", photo] for number, photo in enumerate(photos)]
    source = write_rows(folder / "in.csv", [["id", "title", "image"], *rows])
    fill(source, MODEL, folder / "out.csv", layout, precision=0.9999, report=folder / "report.html")
    return (folder / "report.html").read_text(), (folder / "out.review.csv").read_text()


def test_no_secret_or_folder_is_written_and_a_failed_url_is_not_asked_again(tmp_path, caplog):
    (tmp_path / "bad.jpg").write_text("not a photo")
    (tmp_path / "folder.jpg").mkdir()
    shutil.copy(PHOTO, tmp_path)
    with loopback_server(BlankPage) as server:
        url = server.url.replace("//", "//shop:SECRET@") + "/SECRET/a.jpg?key=SECRET"
        photos = [PHOTO.name, url, "gone.jpg", "bad.jpg", "folder.jpg", "bad.jpg/x.jpg"]
        fill_photos(tmp_path, *photos)
        with_report = len(server.requests)
        fill(tmp_path / "in.csv", MODEL, tmp_path / "plain.csv")
        assert len(server.requests) == 2 * with_report
    for text in (*(f.read_text() for f in tmp_path.glob("*.[rh]*")), caplog.text):
        assert "the photo a.jpg" in text
        assert "the photo gone.jpg" in text
        assert "SECRET" not in text
        assert str(tmp_path) not in text


@pytest.mark.parametrize(
    ("location", "name"),
    [
        ("https://me:pass@word@shop.example/a@2x.jpg?key=a/b#c", "a@2x.jpg"),
        ("https://me:pa?ss@shop.example", "shop.example"),
        ("https://shop.example/a.jpg;jsessionid=1", "a.jpg"),
        ("/shop/ftp://me:pass@shop.example/a.jpg?key=1", "a.jpg"),
        ("/shop/C:\\Users\\me\\a.jpg", "a.jpg"),
        ("zip://images/a.jpg::/home/me/corpus.zip", "a.jpg"),
    ],
)
def test_a_photo_is_named_by_its_file(location, name):
    assert photo_name(location) == f"the photo {name}"


@pytest.mark.parametrize("cell", ["absolute", "../elsewhere/0001.png", "link.png"])
@pytest.mark.parametrize("is_root", [False, True])
def test_a_photo_elsewhere_is_read_but_shown_only_under_the_image_root(tmp_path, cell, is_root):
    for name in ("shop", "elsewhere"):
        (tmp_path / name).mkdir()
    shop, photo = tmp_path / "shop", shutil.copy(PHOTO, tmp_path / "elsewhere")
    (shop / "link.png").symlink_to(photo)
    layout = Layout(image_root=tmp_path / "elsewhere") if is_root else None
    cell = {"absolute": photo, "link.png": shop / "link.png"}.get(cell, cell)
    report, review = fill_photos(shop, cell, layout=layout)
    assert "photo" not in review  # it was used, so there is no problem to tell
    index_catalogue(shop / "in.csv", SAVED / "index" / "model", shop / "index", layout)
    app = create_app(MODEL, shop / "index", shop / "out.review.csv", layout)
    client = TestClient(app, "http://localhost")
    assert ("data:image/jpeg" in report) == is_root
    screen = client.post("/page/review/show", json={}).text
    key = re.search('data-key="(.*?)"', screen)[1]
    assert ("<img" in screen) == is_root
    assert client.get("/page/review/photo", params={"key": key}).is_success == is_root
    assert client.get("/photo", params={"id": "0"}).status_code == (200 if is_root else 404)


def test_a_model_remembers_no_pattern_with_a_secret():
    for pattern in ("https://me:pass@shop.example/{id}.jpg", "https://shop.example/{id}?key=1"):
        assert Layout(image=pattern).to_saved()["image"] is None
