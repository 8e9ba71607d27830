"""A fill that is interrupted, runs out of disk, or is shared by two processes."""

import errno
import os
import shutil

import pytest
from support import FIXTURES, launch_two, read_rows, write_rows

from mm_attr import AttributePredictor, InputError, Layout, Recipe, fill
from mm_attr.workflows.fill.workspace import Workspace

MODEL = FIXTURES / "format-1" / "model"


class Shop:
    """A catalogue of 28 products with blanks, in chunks of eight."""

    def __init__(self, folder, catalogue, monkeypatch):
        self.folder, self.monkeypatch = shutil.copytree(catalogue.parent, folder), monkeypatch
        header, *rows = read_rows(catalogue)
        self.file = write_rows(folder / "in.csv", [header[:5], *(row[:5] for row in rows[:28])])
        self.predictor = AttributePredictor.from_pretrained(MODEL)
        monkeypatch.setattr("mm_attr.workflows.fill.filling.CHUNK_ROWS", 8)

    def fill(self, out="out", stop_at=None, error=KeyboardInterrupt):
        """Returns the chunks that were predicted, and everything that the fill produced."""
        saved, save = [], Workspace.save

        def watched(workspace, number, *arguments):
            if number == stop_at:
                raise error
            saved.append(number)
            save(workspace, number, *arguments)

        with self.monkeypatch.context() as patch:
            patch.setattr(Workspace, "save", watched)
            summary = fill(self.file, self.predictor, self.folder / f"{out}.csv")
        files = [(self.folder / f"{out}{kind}.csv").read_bytes() for kind in ("", ".review")]
        return saved, [*files, summary.filled, summary.problems.counts]


@pytest.fixture
def interrupted(tmp_path, fresh_catalogue, monkeypatch):
    shop = Shop(tmp_path / "shop", fresh_catalogue, monkeypatch)
    (shop.folder / "images" / "0002.png").unlink()
    with pytest.raises(KeyboardInterrupt):
        shop.fill(stop_at=2)
    assert not list(shop.folder.glob("out*"))
    return shop


def test_a_fill_goes_on_where_it_stopped(interrupted):
    chunks, result = interrupted.fill()
    assert (chunks, result) == ([2, 3], interrupted.fill("whole")[1])
    assert not list(interrupted.folder.rglob("*.p[ra]*"))  # progress, or a partial file


def test_a_changed_catalogue_starts_afresh(interrupted):
    interrupted.file.write_text(interrupted.file.read_text().replace("cotton", "denim"))
    assert interrupted.fill()[0] == [0, 1, 2, 3]


def test_a_changed_model_starts_afresh(interrupted):
    interrupted.predictor.model.readout.output.weight.data += 0.01
    assert interrupted.fill()[0] == [0, 1, 2, 3]


def test_a_changed_photo_is_predicted_again(interrupted):
    shutil.copy(interrupted.folder / "images/0001.png", interrupted.folder / "images/0002.png")
    assert interrupted.fill()[0] == [0, 2, 3]


def test_a_full_disk_is_named_and_leaves_no_output(interrupted, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="The disk is full"):
        interrupted.fill()
    assert not list(interrupted.folder.glob("out*"))


def test_a_fill_without_a_model_does_not_train_twice(catalogue, tmp_path, monkeypatch):
    arguments = (
        catalogue,
        None,
        tmp_path / "out.csv",
        Layout(["type"]),
        Recipe(epochs=1, config={"hidden_size": 16}),
    )
    with monkeypatch.context() as patch:
        patch.setattr("mm_attr.catalogue.reader.Catalogue.write", None)
        with pytest.raises(TypeError):
            fill(*arguments, inputs="text")
    monkeypatch.setattr("mm_attr.workflows.train.train_into", None)
    assert fill(*arguments, inputs="text").products == 300


def test_two_processes_write_what_one_does(fresh_catalogue, tmp_path):
    titles = [row[1] for row in read_rows(fresh_catalogue)[1:]]
    rows = [["id", "title"], *([number, titles[number % 60]] for number in range(2501))]
    source = write_rows(tmp_path / "in.csv", rows)
    fill(source, MODEL, tmp_path / "one.csv")
    result = launch_two(
        "-m", "mm_attr", "fill", source, "--model", MODEL, "--out", tmp_path / "two.csv"
    )
    assert result.stdout.count("2,501 products") == 1
    assert "1477/1477" in result.stderr  # the first process has two of the three chunks
    for kind in ("", ".review"):
        assert read_rows(tmp_path / f"two{kind}.csv") == read_rows(tmp_path / f"one{kind}.csv")
