import gzip

import pytest
from patched import patch

from mm_attr import InputError
from mm_attr.catalogue.files import CHUNK_CHARACTERS
from mm_attr.catalogue.formats import open_table

FILES = {
    "a.csv": 'title,colour\n"é, a",\n',
    "a.jsonl": '{"title": "é, a", "colour": null}\n',
    "a.xml": "<rss><item><title>é, a</title><colour/></item></rss>",
}


@pytest.mark.parametrize(
    ("encoding", "title"),
    [("cp932", b"\x87\x90\x83\x7c"), ("euc_jp", b"\x8f\xa2\xb7"), ("cp950", b"\xa2\xcc")],
)
def test_bytes_that_an_encoder_would_respell_are_kept(encoding, title):
    assert title.decode(encoding).encode(encoding) != title
    before = b"title|colour\n" + title + b"|\n" + title + b"|"
    _, written = patch("a.csv", before, [{}, {1: "白"}], encoding=encoding)
    assert written == before + "白".encode(encoding)


@pytest.mark.parametrize(
    ("encoding", "title"),
    [("iso2022_jp", "帽子"), ("utf-7", "帽子"), ("big5hkscs", "Ê̄" * 2), ("cp037", "é")],
)
def test_a_column_is_added_right_after_other_scripts(encoding, title):
    before = f"id,title\n1,{title}\n".encode(encoding)
    _, written = patch("a.csv", before, [{2: title}], ["new"], encoding)
    assert written.decode(encoding) == f"id,title,new\n1,{title},{title}\n"


def test_a_value_that_the_encoding_lacks_is_refused():
    with pytest.raises(InputError, match="cannot be written in cp1252"):
        patch("a.csv", b"title,colour\na,\n", [{1: "青"}], encoding="cp1252")


def test_an_edit_lands_after_a_long_unchanged_stretch():
    before = "title,colour\n" + "é" * 3 * CHUNK_CHARACTERS + ","
    assert patch("a.csv", before, [{1: "Red"}])[1] == before + "Red"


@pytest.mark.parametrize("name", FILES)
def test_no_change_gives_the_same_gzip_and_every_change_is_asked_for(tmp_path, name):
    source, finished = tmp_path / f"{name}.gz", []
    source.write_bytes(gzip.compress(FILES[name].encode(), compresslevel=1, mtime=12345))

    def changes():
        yield {}
        finished.append(True)

    table = open_table(source, ["title"])
    table.write(tmp_path / "out.gz", [], changes())
    table.write(tmp_path / name, [], changes())
    assert (tmp_path / "out.gz").read_bytes() == source.read_bytes()
    assert (tmp_path / name).read_text("utf-8") == FILES[name]
    assert finished == [True, True]
