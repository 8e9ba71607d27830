"""The README's and the guides' code, on the demo's catalogue and at a tiny size."""

import re
import shlex
import shutil
from dataclasses import replace

import pytest
from PIL import Image
from support import FIXTURES, ROOT, TINY, read_rows, write_rows

from mm_attr import fill, index_catalogue
from mm_attr.attributes.training.presets import PRESETS
from mm_attr.cli import app

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
# These need the Hub or other people's data, so only their options are checked.
OUT_OF_REACH = re.compile(r"OWNER/NAME|kaggle|amazon|rakuten|hm/|shopify")


def blocks(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def shop(catalogue, backbone, tmp_path, monkeypatch):
    """A working directory with the files that the guides name."""
    small = replace(PRESETS["fast"], backbone=backbone, config=PRESETS["fast"].config | TINY)
    monkeypatch.setitem(PRESETS, "fast", small)
    monkeypatch.setattr("mm_attr.attributes.training.recipe.FAST_EPOCHS", 1)
    monkeypatch.setattr("mm_attr.attributes.training.recipe.FAST_MAX_EPOCHS", 1)
    monkeypatch.setattr("mm_attr.workflows.train.FOLDS", 2)
    monkeypatch.setattr("mm_attr.search.modeling.towers.HIDDEN", 32)
    monkeypatch.setattr("uvicorn.Server.run", lambda _, sockets: sockets[0].close())
    monkeypatch.chdir(shutil.copytree(catalogue.parent, tmp_path / "shop"))
    header, *rows = read_rows(catalogue)
    for name, part in {"products": rows[:200], "other": rows[200:], "new": rows[200:]}.items():
        write_rows(f"{name}.csv", [header, *part])
    Image.open("images/0001.png").save("shirt.jpg")


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_a_page_runs(page, command):
    if page in ("docs/serving.md", "docs/scale.md"):  # they start from the earlier guides' results
        shutil.copytree(FIXTURES / "format-1" / "model", "model")
        fill("products.csv", "model", "filled.csv")
        index_catalogue("other.csv", FIXTURES / "format-1" / "index" / "model", "index")
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True) or [""]
            if program == "mm-attr" and OUT_OF_REACH.search(line):
                known = command(*arguments[: 2 if arguments[0] == "search" else 1], "--help")
                assert all(word in known for word in arguments if word.startswith("--"))
            elif program == "mm-attr":
                command(*arguments, *(["--port", 0] if arguments[0] == "serve" else []))


def test_every_link_leads_somewhere():
    for page in map(ROOT.joinpath, PAGES):
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                titles = re.findall("^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
                ]


def test_the_reference_lists_every_command():
    reference = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    names = [each.callback.__name__ for each in app.registered_commands]
    for group in app.registered_groups:
        commands = group.typer_instance.registered_commands
        names += [f"{group.name} {each.callback.__name__}" for each in commands]
    assert [name for name in names if f"| `{name} " not in reference] == []
