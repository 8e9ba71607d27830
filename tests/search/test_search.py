"""The three search methods behind one interface, and the index."""

import io
import json
import shutil
import sys
from functools import cache

import pytest
import torch
from support import read_products, write_rows
from transformers import Dinov2Config, Dinov2Model

from mm_attr import InputError, Layout, evaluate_search, index_catalogue, train_search
from mm_attr.search import SearchIndex, SearchModel, SearchRecipe
from mm_attr.search.index.vectors import VectorStore
from mm_attr.workflows.demo import drawings

RECIPES = {
    "contrastive": {},
    "cca": {"method": "cca", "vocabulary": "glossary"},
    "bilda": {"method": "bilda", "features": "sift"},
}


@pytest.fixture(scope="module")
def search_model(tmp_path_factory, catalogue, backbone):
    @cache
    def folder(name):
        out = tmp_path_factory.mktemp(name)
        train_search(catalogue, out, recipe=SearchRecipe(backbone=backbone, **RECIPES[name]))
        return out

    return folder


@pytest.fixture
def index(search_model, fresh_catalogue, tmp_path):
    return index_catalogue(fresh_catalogue, search_model("contrastive"), tmp_path / "index").index


def photo_of(catalogue, **cells):
    product = next(p for p in read_products(catalogue) if cells.items() <= p.items())
    return product["id"], catalogue.parent / product["image"]


@pytest.mark.parametrize("name", RECIPES)
def test_each_method_beats_the_baselines_on_new_products(search_model, fresh_catalogue, name):
    scores = evaluate_search(fresh_catalogue, search_model(name))
    assert (scores["split"], scores["products"]) == ("all", 60)
    assert scores["photo_recall"]["5"] > 2 * scores["baselines"]["random"]["photo_recall"]["5"]
    assert scores["word_precision"]["3"] > scores["baselines"]["frequency"]["word_precision"]["3"]


@pytest.mark.parametrize("name", RECIPES)
def test_a_saved_model_is_the_one_that_was_scored(search_model, catalogue, tmp_path, name):
    model = SearchModel.from_pretrained(search_model(name))
    model.save_pretrained(tmp_path / "copy")
    assert {file.suffix for file in (tmp_path / "copy").iterdir()} == {
        ".json",
        ".safetensors",
        ".md",
    }
    scores = evaluate_search(catalogue, tmp_path / "copy")
    assert scores["split"] == "validation"
    assert scores["photo_recall"] == pytest.approx(model.scores["photo_recall"])


@pytest.mark.parametrize("name", RECIPES)
def test_each_method_serves_an_index(search_model, fresh_catalogue, tmp_path, name):
    index = index_catalogue(fresh_catalogue, search_model(name), tmp_path / "index").index
    assert len(index.query("trousers", top=7)) == 7
    terms = dict(index.describe(photo_of(fresh_catalogue, type="Dress")[1], top=8))
    assert "dress" in terms
    with pytest.raises(InputError, match="knows no word"):
        index.query("the zxqv of")
    assert index.model.unknown_words("the mauve trousers") == ["mauve"]


def test_words_a_photo_or_both(index, fresh_catalogue):
    assert {hit.cells["type"] for hit in index.query("Shorts", top=4)} <= {"Shorts", ""}
    id_, photo = photo_of(fresh_catalogue, type="Dress")
    assert index.query(like=photo, top=1)[0].id == id_
    alone, both = index.query(like=photo), index.query("shorts", like=photo)
    assert [hit.id for hit in alone] != [hit.id for hit in both]
    with pytest.raises(InputError, match="needs words, a photo"):
        index.query()


def test_a_filter_returns_every_match_up_to_k(index, fresh_catalogue):
    reds = {p["id"] for p in read_products(fresh_catalogue) if p["colour"] == "Red"}
    assert {hit.id for hit in index.query("navy", where={"COLOUR": " red"}, top=60)} == reds
    hits = index.query("navy", where={"colour": ["Red", "Green"], "category": "Tops"}, top=3)
    assert [(h.cells["colour"] in ("Red", "Green"), h.cells["category"]) for h in hits] == [
        (True, "Tops")
    ] * 3
    assert index.query("navy", where={"colour": "Mauve"}) == []
    with pytest.raises(InputError, match=r"no column 'size'\. It has: id, title"):
        index.query("navy", where={"size": "M"})


def test_products_are_added_replaced_and_removed(index, fresh_catalogue):
    reader = SearchIndex(index.folder)
    assert len(reader) == 60
    id_, photo = photo_of(fresh_catalogue, type="Dress")
    new = {"image": photo, "cells": {"path": "Women > Dresses"}}
    assert index.add([new | {"id": id_}, new | {"id": "new"}, {"id": "bad", "image": b"?"}]) == 2
    assert {hit.id for hit in reader.query("dress", where={"path": "women"})} == {id_, "new"}
    assert id_ not in {hit.id for hit in reader.query("dress", where={"type": "Dress"})}
    assert index.remove([id_, "never there"]) == 1
    assert id_ not in {hit.id for hit in reader.query("dress", top=100)}
    assert (len(reader), len(list(index.folder.glob("*.faiss")))) == (60, 1)
    index.add([new | {"id": "only"}], prune=True)
    assert [hit.id for hit in reader.query("dress")] == ["only"]


@pytest.mark.parametrize("stage", ["vectors.VectorStore.write", "products.ProductTable.record"])
def test_an_interrupted_change_leaves_the_old_index(index, monkeypatch, stage):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before = index.query("dress")
    with monkeypatch.context() as patch:
        patch.setattr(f"mm_attr.search.index.{stage}", interrupt)
        with pytest.raises(KeyboardInterrupt):
            index.remove([before[0].id])
    assert SearchIndex(index.folder).query("dress") == index.query("dress") == before


def test_an_index_refuses_another_model_and_rows_without_ids(index, search_model, fresh_catalogue):
    with pytest.raises(InputError, match="built by another model"):
        index_catalogue(fresh_catalogue, search_model("cca"), index.folder)
    rows = [["title", "image"], ["dress", photo_of(fresh_catalogue)[1]]]
    with pytest.raises(InputError, match="has no ids"):
        index_catalogue(write_rows(index.folder.parent / "x.csv", rows), index.model, index.folder)


def test_a_search_model_and_an_attribute_model_never_replace_each_other(
    search_model, catalogue, command, tmp_path
):
    folder = shutil.copytree(search_model("cca"), tmp_path / "model")
    assert "of this kind" in command(
        "train", catalogue, "--attributes=type", "--out", folder, fails=True
    )


def test_the_commands(command, search_model, fresh_catalogue, tmp_path, monkeypatch):
    model, index = search_model("contrastive"), tmp_path / "index"
    assert "Indexed 60" in command(
        "search", "index", fresh_catalogue, "--model", model, "--out", index
    )
    query = ["search", "query", index]
    hits = json.loads(command(*query, "dress", "--where", "colour=Red", "--top", 2, "--json"))
    assert [hit["cells"]["colour"] for hit in hits] == ["Red", "Red"]
    assert hits[0]["score"] >= hits[1]["score"]
    monkeypatch.setattr("sys.stdin", io.StringIO("dress\nzxqv\n\nvest\n"))
    lines = command(*query, "-", "--json").splitlines()
    assert [len(json.loads(line)) for line in lines] == [10, 0, 0, 10]
    assert "knows no word" in command(*query, "zxqv", fails=True)
    assert "no index" in command("search", "query", tmp_path, "dress", fails=True)
    photo = photo_of(fresh_catalogue)[1]
    assert len(command("search", "describe", index, photo, "--top", 3).splitlines()) == 3
    assert "Removed 1 of 1" in command("search", "remove", index, hits[0]["id"])
    plot = ["--model", model, "--plot", tmp_path / "curves.png"]
    assert "frequency" in command("search", "evaluate", fresh_catalogue, *plot)
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def tiny_siglip(tmp_path_factory, catalogue):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    folder = tmp_path_factory.mktemp("siglip")
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    text = sizes | {
        "vocab_size": 4,
        "max_position_embeddings": 8,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    torch.manual_seed(0)
    config = SiglipConfig(text_config=text, vision_config=sizes | {"image_size": 32})
    SiglipModel(config).save_pretrained(folder)
    words = Tokenizer(models.WordLevel({"<unk>": 0, "<pad>": 1, "frock": 2, "vest": 3}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    special = {"unk_token": "<unk>", "pad_token": "<pad>"}
    PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)
    return folder


def test_siglip_searches_with_no_training(tiny_siglip, fresh_catalogue, tmp_path):
    index_catalogue(fresh_catalogue, tiny_siglip, tmp_path / "index")
    index = SearchIndex(tmp_path / "index")
    assert index.query("FROCK") == index.query("frock") != index.query("vest")
    assert len(index.describe(photo_of(fresh_catalogue)[1])) == 10
    with pytest.raises(InputError, match="knows no word"):
        index.query("zxqv")


def test_an_adapted_siglip_keeps_its_own_words(
    tiny_siglip, backbone, catalogue, fresh_catalogue, tmp_path
):
    copy = shutil.copytree(tiny_siglip, tmp_path / "siglip")
    train_search(
        catalogue, tmp_path / "m", Layout(), SearchRecipe(backbone=backbone, pretrained=str(copy))
    )
    shutil.rmtree(copy)
    index = index_catalogue(fresh_catalogue, tmp_path / "m", tmp_path / "index").index
    assert {hit.cells["type"] for hit in index.query("shorts", top=3)} <= {"Shorts", ""}
    assert len(index.query("frock")) == 10


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(InputError, match=r'pip install "\.\[search\]"'):
        VectorStore()


def test_large_photos_are_also_read_by_dinov2(backbone, tmp_path, monkeypatch):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    Dinov2Model(Dinov2Config(**sizes, patch_size=28)).save_pretrained(tmp_path / "dino")
    monkeypatch.setattr("mm_attr.search.processing.photos.DINO", str(tmp_path / "dino"))
    monkeypatch.setattr(drawings, "SIZE", (160, 200))
    catalogue = drawings.draw_catalogue(tmp_path / "shop", products=120)
    train_search(catalogue, tmp_path / "m", recipe=SearchRecipe(backbone=backbone))
    shutil.rmtree(tmp_path / "dino")
    assert json.loads((tmp_path / "m/pretrained/config.json").read_text())["model_type"] == "dinov2"
    index = index_catalogue(catalogue, tmp_path / "m", tmp_path / "index").index
    assert {hit.cells["type"] for hit in index.query("shorts", top=3)} <= {"Shorts", ""}
    id_, photo = photo_of(catalogue, type="Dress")
    assert index.query(like=photo, top=1)[0].id == id_
