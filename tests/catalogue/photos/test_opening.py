import io
import sys
import weakref

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from mm_attr.catalogue.photos.opening import open_photo, try_photos
from mm_attr.errors import PhotoError


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def test_photos_come_upright():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert open_photo(saved(Image.new("RGB", (40, 20)), "JPEG", exif=exif)).size == (20, 40)


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (saved(Image.new("RGBA", (4, 4), (0, 0, 0, 0))), (255, 255, 255)),
        (saved(Image.new("P", (4, 4)), transparency=0), (255, 255, 255)),
        (saved(Image.fromarray(np.full((4, 4), 100 * 257, np.uint16))), (100, 100, 100)),
        (saved(Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "TIFF"), (255, 0, 0)),
    ],
    ids=["alpha", "colour key", "16 bits", "CMYK"],
)
def test_photos_keep_their_colours(content, colour):
    assert open_photo(content).getpixel((0, 0)) == colour


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>", "not a picture"),
        (saved(Image.effect_noise((64, 64), 50), "JPEG")[:900], "truncated"),
        (saved(Image.new("1", (9000, 9000))), "pixels"),
        (saved(Image.new("1", (70_000, 1))), "on a side"),
        (saved(Image.new("RGB", (9, 9)), "EPS"), "usual format"),
        (saved(Image.new("RGB", (9, 9)), "PCX"), "usual format"),
    ],
    ids=["text", "truncated", "huge", "long", "EPS", "PCX"],
)
def test_an_unreadable_photo_is_named(content, cause, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(PhotoError, match=f"bad.jpg.*{cause}"):
        open_photo(tmp_path / "bad.jpg")


@pytest.mark.parametrize(("side", "shape"), [(64, (100, 75, 3)), (128, (200, 150, 3))])
def test_a_large_progressive_jpeg_is_read_from_its_coarse_scans(side, shape):
    photo, exif = Image.effect_noise((40, 30), 60).convert("RGB").resize((800, 600)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    files = {progressive: io.BytesIO() for progressive in (False, True)}
    for progressive, file in files.items():
        photo.save(file, "JPEG", progressive=progressive, exif=exif)
    plain, quick = (np.asarray(open_photo(file.getvalue(), side), int) for file in files.values())
    assert plain.shape == quick.shape == shape
    assert abs(plain - quick).mean() < 4
    with pytest.raises(PhotoError, match="truncated"):
        open_photo(files[True].getvalue()[:-2000], side)


def test_a_photo_that_fails_does_not_keep_its_batch_in_memory():
    def predict():
        batch = np.zeros(1)
        return weakref.ref(batch), try_photos(open_photo, [b"not a picture"])

    batch, (error,) = predict()
    assert "not a picture" in str(error)
    assert batch() is None


def test_a_very_large_photo_is_kept_small():
    assert open_photo(saved(Image.new("1", (6000, 4000), 1))).size == (2000, 1334)


def test_heic_comes_upright_through_its_extra(monkeypatch):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    pillow_heif.from_pillow(Image.new("RGB", (128, 64), "red")).save(file, exif=exif.tobytes())
    photo = open_photo(file.getvalue(), at_least=16)
    assert (photo.size, photo.getpixel((9, 9))) == ((64, 128), pytest.approx((255, 0, 0), abs=8))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(PhotoError, match=r"\.\[heic\]"):
        open_photo(file.getvalue())
