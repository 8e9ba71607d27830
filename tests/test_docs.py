import re
import shutil
from dataclasses import replace
from pathlib import Path

from PIL import Image
from support import TINY, read_rows, write_rows

from mm_attr.training.presets import PRESETS

ROOT = Path(__file__).parents[1]


def test_the_python_guide_runs(catalogue, backbone, tmp_path, monkeypatch):
    small = replace(PRESETS["fast"], backbone=backbone, config=PRESETS["fast"].config | TINY)
    monkeypatch.setitem(PRESETS, "fast", small)
    monkeypatch.setattr("mm_attr.training.recipe.FAST_MAX_EPOCHS", 2)
    monkeypatch.chdir(shutil.copytree(catalogue.parent, tmp_path / "shop"))
    header, *rows = read_rows(catalogue)
    write_rows("products.csv", [header, *rows[:200]])
    write_rows("other.csv", [header, *rows[200:]])
    Image.open("images/0001.png").save("shirt.jpg")

    names = {}
    guide = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), names)
    assert names["values"]["category"] == "Tops"
    assert names["scores"]["chain_accuracy"] == 1
    assert Path("filled.csv").exists()
