import importlib
import json
from pathlib import Path

import pytest
from support import write_rows

from mm_attr.cli import run_app
from mm_attr.data.corpora import rakuten


def test_the_grid_resumes_and_prints_the_papers_scores_beside_ours(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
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
