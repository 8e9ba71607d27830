import pytest
from support import read_rows, write_rows

from mm_attr import Layout, fill


@pytest.mark.parametrize(
    "taxonomy",
    [
        "# Version 1\n1 - Wear\n7 - Wear > Hats, Caps\n8 - Wear > Shoes\n",
        "gid://shopify/TaxonomyCategory/7   : Wear > Hats, Caps\n"
        "gid://shopify/TaxonomyCategory/8 : Wear > Shoes\n",
    ],
    ids=["Google", "Shopify"],
)
def test_a_taxonomy(taxonomy, tiny_recipe, tmp_path):
    (tmp_path / "taxonomy.txt").write_text(taxonomy)
    rows = [
        [f"{title} {n}", path]
        for title, path in (("cap", "7"), ("clog", "wear > shoes > clogs"))
        for n in range(12)
    ]
    source = write_rows(tmp_path / "in.csv", [["title", "path"], *rows, ["cap", ""], ["clog", ""]])
    layout = Layout(path="path", taxonomy=tmp_path / "taxonomy.txt")
    summary = fill(source, None, tmp_path / "out.csv", layout, tiny_recipe(epochs=10), precision=0)
    assert read_rows(tmp_path / "out.csv")[1:] == [
        *rows,
        ["cap", "Wear > Hats, Caps"],
        ["clog", "Wear > Shoes"],
    ]
    assert summary.problems.counts == {"path outside the taxonomy": 12}
