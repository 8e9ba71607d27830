"""The code in today's docs and in the released ones, on the demo's catalogue and at a tiny size."""

import gzip
import json
import re
import shlex
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from support import FIXTURES, ROOT, TINY, read_rows, write_rows

from mm_attr import fill, index_catalogue
from mm_attr.attributes.training.presets import PRESETS
from mm_attr.catalogue.corpora import kaggle, rakuten
from mm_attr.catalogue.layout import AMAZON_CLOTHING
from mm_attr.cli import app

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
RELEASED = re.split("^## ", Path(__file__).with_name("released.md").read_text("utf-8"), flags=re.M)
# The changelog's upgrade step for programs that ask for attentions or train further.
UPGRADES = {"Recipe(seed=1)": 'Recipe(seed=1, preset="fast")'}


def blocks(text):
    return tuple(re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL))


# A page whose code has not changed since the release runs once.
EXAMPLES = {blocks(text): f"released {text.split()[0]}" for text in RELEASED}
EXAMPLES |= {blocks((ROOT / page).read_text("utf-8")): page for page in PAGES}
del EXAMPLES[()]


def write_corpora(rows):
    """Stand-ins for other people's data, from the demo's rows."""
    with zipfile.ZipFile("kaggle.zip", "w") as archive:
        lines = [[r[0], "Men", *[r[3] or "NA"] * 7, r[1]] for r in rows]
        archive.writestr("styles.csv", "\n".join(map(",".join, [kaggle.COLUMNS, *lines])))
        for row in rows:
            archive.write(row[2], f"images/{row[0]}.jpg")
    with gzip.open("meta_Clothing_Shoes_and_Jewelry.json.gz", "wt") as file:
        for r in rows:
            product = {"asin": r[0], "title": r[1], "category": [AMAZON_CLOTHING, r[3]]}
            print(json.dumps(product), file=file)
    write_rows(
        "rakuten.csv", [["title", *rakuten.ATTRIBUTES], *([r[1], *[r[3]] * 7] for r in rows)]
    )
    Path("hm").mkdir()
    for name, part in (("train", rows[30:]), ("test", rows[:30])):
        articles = ([r[0], r[1], f"../{r[2]}"] for r in part)
        write_rows(f"hm/{name}.csv", [["product_code", "detail_desc", "image"], *articles])


@pytest.fixture
def shop(catalogue, backbone, tmp_path, monkeypatch):
    """A working directory with the files that the guides name."""
    small = replace(PRESETS["fast"], backbone=backbone, config=PRESETS["fast"].config | TINY)
    monkeypatch.setitem(PRESETS, "fast", small)
    monkeypatch.setattr("mm_attr.search.processing.photos.SMALL_BACKBONE", backbone)
    monkeypatch.setattr("mm_attr.attributes.training.recipe.FAST_EPOCHS", 1)
    monkeypatch.setattr("mm_attr.attributes.training.recipe.FAST_MAX_EPOCHS", 1)
    monkeypatch.setattr("mm_attr.attributes.training.members.FOLDS", 2)
    monkeypatch.setattr("mm_attr.search.modeling.towers.HIDDEN", 32)
    monkeypatch.setattr("uvicorn.Server.run", lambda _, sockets: sockets[0].close())
    monkeypatch.chdir(shutil.copytree(catalogue.parent, tmp_path / "shop"))
    header, *rows = read_rows(catalogue)
    for name, part in {"products": rows[:200], "other": rows[200:], "new": rows[200:]}.items():
        write_rows(f"{name}.csv", [header, *part])
    Image.open("images/0001.png").save("shirt.jpg")
    write_corpora(rows[:170])


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize("examples", EXAMPLES, ids=EXAMPLES.get)
def test_a_page_runs(examples, command):
    if EXAMPLES[examples].endswith(("serving.md", "reviewing.md", "scale.md")):
        # They use earlier pages' results.
        shutil.copytree(FIXTURES / "format-1" / "model", "model")
        fill("products.csv", "model", "filled.csv")
        index_catalogue("other.csv", FIXTURES / "format-1" / "index" / "model", "index")
    names = {}
    for language, code in examples:
        for old, new in UPGRADES.items() if "released" in EXAMPLES[examples] else ():
            code = code.replace(old, new)
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True) or [""]
            if program == "mm-attr" and "OWNER/NAME" in line:  # tests/hub pushes
                known = command(arguments[0], "--help")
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
