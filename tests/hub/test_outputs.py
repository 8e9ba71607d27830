"""No command replaces what it did not write, or what someone has edited since."""

import os
import shutil
import stat
import subprocess
import sys

import pytest
from support import FIXTURES, read_rows, write_rows

from mm_attr import AttributePredictor, InputError, Layout, ReviewSession, fill, train
from mm_attr.hub.folders import ModelFolder
from mm_attr.hub.outputs import Output, claimed

MODEL = FIXTURES / "format-1" / "model"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("in.csv", [["id", "title"], ["1", "Slim red linen chinos"], ["2", "vest"]])
    return tmp_path


def contents(folder):
    return {
        f: f.read_bytes() for f in folder.rglob("*") if f.is_file() and ".mm-attr" not in f.parts
    }


FILL = ["fill", "in.csv", "--model", MODEL, "--out", "out.csv", "--inputs", "text"]
EXTRAS = ["--report", "report.html", "--changes", "changes.csv"]


@pytest.mark.parametrize("name", ["out.csv", "out.review.csv", "report.html", "changes.csv"])
def test_an_edited_output_needs_overwrite(shop, command, monkeypatch, name):
    command(*FILL, *EXTRAS)
    command(*FILL, *EXTRAS)  # untouched, so replaced without a question
    ours = contents(shop)
    (shop / name).write_text("a day's work")
    edited = contents(shop)
    with monkeypatch.context() as patch:
        patch.setattr(AttributePredictor, "from_pretrained", None)  # before any work
        message = command(*FILL, *EXTRAS, fails=True)
    assert f"{name} has been edited" in message
    assert "--overwrite" in message
    assert contents(shop) == edited
    command(*FILL, *EXTRAS, "--overwrite")
    record = {shop / "out.decisions.sqlite": None}  # which counts its own changes
    assert contents(shop) | record == ours | record


def test_an_edit_during_the_run_is_kept(shop, monkeypatch):
    predictor = AttributePredictor.from_pretrained(MODEL)
    fill("in.csv", predictor, "out.csv")
    search = predictor.backend.search

    def edit_and_search(*arguments):
        (shop / "out.review.csv").write_text("typed meanwhile")
        return search(*arguments)

    monkeypatch.setattr(predictor.backend, "search", edit_and_search)
    before = (shop / "out.csv").read_bytes()
    with pytest.raises(InputError, match="has been edited"):
        fill("in.csv", predictor, "out.csv", precision=0)
    assert (shop / "out.review.csv").read_text() == "typed meanwhile"
    assert (shop / "out.csv").read_bytes() == before


def test_a_replaced_output_keeps_its_mode_and_its_link(shop):
    (shop / "shared").mkdir()
    (shop / "out.csv").symlink_to(target := shop / "shared" / "feed.csv")
    fill("in.csv", MODEL, "out.csv")
    target.chmod(0o640)
    fill("in.csv", MODEL, "out.csv", precision=0)
    assert (shop / "out.csv").is_symlink()
    assert (stat.S_IMODE(target.stat().st_mode), read_rows(target)[2][3]) == (0o640, "Vest")


def test_a_fill_does_not_replace_an_unrelated_model(shop, catalogue, tiny_recipe):
    arguments = catalogue, None, "out.csv", Layout(["type"]), tiny_recipe(inputs="text")
    train(catalogue, "out.model", Layout(["colour"]), tiny_recipe(inputs="text"))
    before = contents(shop)
    with pytest.raises(InputError, match=r"out\.model exists.*--overwrite"):
        fill(*arguments)
    assert contents(shop) == before
    fill(*arguments, overwrite=True)
    fill(*arguments)


def test_a_model_with_an_edited_card_is_kept(tmp_path):
    def install(folder):
        with claimed([output := ModelFolder(folder, "trained model")]):
            output.install(lambda staging: shutil.copytree(MODEL, staging))

    install(tmp_path / "model")
    install(moved := (tmp_path / "model").rename(tmp_path / "moved"))
    (moved / "README.md").write_text("Our own words")
    with pytest.raises(InputError, match="has been edited"):
        install(moved)


@pytest.mark.parametrize("option", ["--out", "--changes"])
def test_a_merge_replaces_nothing_that_it_reads(shop, command, option):
    fill("in.csv", MODEL, "out.csv", precision=0.9999)
    review = ReviewSession("out.review.csv", MODEL)
    review.decide(*review.cells[0], "Tops")
    before, merge = contents(shop), ["merge", "out.review.csv", "--model", MODEL, option]
    assert "--overwrite" in command(*merge, "in.csv", fails=True)
    for name in ("out.csv", "out.review.csv", "out.decisions.sqlite"):
        assert "another name" in command(*merge, name, "--overwrite", fails=True)
    assert contents(shop) == before


def test_the_second_run_on_one_output_is_refused_at_once(shop):
    program = (
        "from mm_attr.hub.outputs import Output, claimed\n"
        "with claimed([Output('out.csv', 'filled catalogue')]): input('held\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as first:
        assert first.stdout.readline() == b"held\n"
        with pytest.raises(InputError, match="Another run"):
            fill("in.csv", MODEL, "out.csv", overwrite=True)
        first.kill()
    # A killed run holds nothing, and a thread of this process is refused like any other run.
    with (
        claimed([Output("out.csv", "filled catalogue")]),
        pytest.raises(InputError, match="Another run"),
    ):
        fill("in.csv", MODEL, "out.csv")
    assert list(contents(shop)) == [shop / "in.csv"]


@pytest.mark.parametrize("after_swap", [False, True])
def test_a_kill_around_the_swap_does_not_block_the_next_run(shop, monkeypatch, after_swap):
    def write(text):
        with claimed([output := Output("out.txt", "report")]), output.writing() as partial:
            partial.write_text(text)

    def die(source, target):
        if after_swap:
            os.rename(source, target)
        raise KeyboardInterrupt

    write("old")
    with monkeypatch.context() as patch:
        patch.setattr("os.replace", die)
        with pytest.raises(KeyboardInterrupt):
            write("new")
    assert (shop / "out.txt").read_text() == ("new" if after_swap else "old")
    write("next")
