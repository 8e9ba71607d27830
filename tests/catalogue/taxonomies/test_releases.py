import logging
import shutil

import pytest
from taxonomy_copy import PAGES

from mm_attr import InputError
from mm_attr.catalogue.taxonomies import open_taxonomy, releases, shopify_files


@pytest.mark.parametrize(
    ("name", "page", "id_", "node"),
    [
        ("shopify", "/assets/categories.en.txt.gz", "w-1", ["Wear", "Tops"]),
        ("google", "/google", "2", ["Apparel", "Shirts"]),
    ],
)
def test_a_release_is_downloaded_once_and_an_error_page_never_kept(
    name, page, id_, node, maker, monkeypatch, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "mm_attr")
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()  # a shop may well keep its exports in a folder of that name
    maker.pages = {}
    for _ in range(2):
        with pytest.raises(InputError, match=r"Cannot download.*Check the network"):
            open_taxonomy(name)
    maker.pages = PAGES
    assert [open_taxonomy(name).own.by_id(id_) for _ in range(2)] == [node, node]
    assert maker.requests == [page] * 3
    assert caplog.text.count("from 127.0.0.1 (0.0 MB)") == 1


def test_offline_mode_asks_nobody(maker, monkeypatch):
    monkeypatch.setattr(releases.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="Unset HF_HUB_OFFLINE"):
        open_taxonomy("shopify")
    assert maker.requests == []


@pytest.mark.parametrize("form", ["folder", "zip", "wrapped zip", "assets", "download"])
def test_every_form_of_shopifys_taxonomy_says_the_same(form, taxonomy, maker, tmp_path):
    source = {"folder": taxonomy, "assets": tmp_path, "download": "shopify"}.get(form)
    if form.endswith("zip"):
        root, inside = (taxonomy, ".") if form == "zip" else (tmp_path, taxonomy.name)
        source = shutil.make_archive(tmp_path / "copy", "zip", root, inside)
    if form == "assets":
        for page, content in PAGES.items():
            (tmp_path / page.rpartition("/")[2]).write_bytes(content)
    found = open_taxonomy(source, lambda: "es")
    attributes = {
        key: (each.name, list(each.values.values()), sorted(each.categories))
        for key, each in found.attributes.items()
    }
    assert attributes == {
        "color-pattern": ("Color", ["White", "Navy blue", "Dots"], ["w-1", "w-2"]),
        "fabric": ("Fabric", ["Cotton", "Wool"], ["w-1", "w-1-1"]),
        "lining-trim": ("Lining/Trim", ["Cotton", "Wool"], ["w-1-1"]),
        "size": ("Size", ["Small (S)", "Large (L)"], ["w-1"]),
    }
    assert found.translated_paths()["w-2"] == "Ropa > Sombreros"
    assert found.translated_values({})["4"] == "Algodón"
    if form != "assets":
        assert found.equivalent("apparel > shirts", "shopify") == ["Wear", "Tops"]
        assert found.equivalent("Wear > Tops > Polos", "google") == ["Apparel", "Shirts"]
    assert bool(maker.requests) == (form == "download")


def test_what_is_not_a_copy_is_refused_in_one_line(taxonomy, tmp_path):
    wrong = shutil.make_archive(tmp_path / "wrong", "zip", taxonomy / "data")
    for source in (taxonomy / "data", wrong):
        with pytest.raises(InputError, match="has no dist/en/categories"):
            open_taxonomy(source)
    (tmp_path / "text.zip").write_text("Not a zip")
    with pytest.raises(InputError, match=r"Cannot read .*text\.zip"):
        open_taxonomy(tmp_path / "text.zip")
    for damage in ("- id: [", "- 7"):
        (taxonomy / "data/categories/w_wear.yml").write_text(damage)
        with pytest.raises(InputError, match="Get a fresh copy"):
            _ = open_taxonomy(taxonomy).attributes


def test_a_file_is_parsed_once_and_again_when_it_changes(taxonomy, monkeypatch):
    assert open_taxonomy(taxonomy).own is open_taxonomy(taxonomy).own
    (file := taxonomy / "data/categories/w_wear.yml").write_text("- {id: w, attributes: [size]}")
    assert open_taxonomy(taxonomy).attributes["size"].categories == ["w"]
    shopify_files.parsed.cache_clear()  # as in the next process
    with monkeypatch.context() as patch:
        patch.delattr(shopify_files, "yaml")
        assert open_taxonomy(taxonomy).attributes["size"].categories == ["w"]
    file.write_text("- {id: x, attributes: [size]}")
    assert open_taxonomy(taxonomy).attributes["size"].categories == ["x"]
