import importlib
import json
import runpy

import pytest
from support import ROOT, write_rows
from typer.testing import CliRunner

from mm_attr.catalogue.corpora import rakuten
from mm_attr.cli import run_app


def test_the_grid_resumes_and_prints_the_papers_scores_beside_ours(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    reproduce = importlib.import_module("reproduce")
    rows = [[f"シャツ {number % 2}", *[number % 2] * 7] for number in range(40)]
    table = write_rows(tmp_path / "rakuten.csv", [["title", *rakuten.ATTRIBUTES], *rows])

    def run(*options):
        with pytest.raises(SystemExit, match="0"):
            run_app(reproduce.app, [f"--rakuten={table}", f"--out={tmp_path}", *options])
        return capsys.readouterr().out

    run("--only=multitask/both", "--epochs=1")
    folder = tmp_path / "rakuten" / "multitask" / "both"
    written = (folder / "result.json").stat().st_mtime_ns
    assert json.loads((folder / "model" / "config.json").read_text())["hierarchy"] is False

    printed = run("--only=multitask/both", "--only=sequential/both", "--epochs=1")
    assert (folder / "result.json").stat().st_mtime_ns == written
    for expected in ("Table 2", "Table 3", "Table 6", "/ 22.66", "/ 27.62", "stretch-factor"):
        assert expected in printed
    assert "Sequential" not in run("--only=multitask/both", "--epochs=2")


def test_the_search_experiments(catalogue, fresh_catalogue, backbone, tmp_path, monkeypatch):
    monkeypatch.setattr("mm_attr.search.modeling.bilda.TOPICS", [8])
    monkeypatch.setattr("mm_attr.search.modeling.towers.HIDDEN", 32)
    app = runpy.run_path(str(ROOT / "examples/reproduce_search.py"))["app"]
    arguments = [catalogue, fresh_catalogue, "--out", tmp_path, "--backbone", backbone]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert (result.stdout.count("| glossary: "), result.stdout.count("| pos: ")) == (7, 7)
    assert (tmp_path / "curves-glossary.png").exists()
