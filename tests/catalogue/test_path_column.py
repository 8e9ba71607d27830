import json

import pytest
from exports import Export

from mm_attr import InputError

TAXONOMY = "1 - Wear\n2 - Wear > Dresses\n3 - Wear > Tops/Vests\n4 - TV/Video\n"


def column(tmp_path, cells, taxonomy=None, remembered=None, **layout):
    quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells)
    text = "title,cat\n" + "".join(f"Tee,{cell}\n" for cell in quoted)
    if taxonomy:
        layout["taxonomy"] = tmp_path / "taxonomy.txt"
        layout["taxonomy"].write_text(taxonomy)
    return Export(tmp_path, text, remembered, path=None if remembered else "cat", **layout)


def paths(export):
    return [product.labels["cat"] for product in export.products.values()]


def written(export, path):
    return export.catalogue.labels.written("cat", path)


def test_slashed_paths_from_one_root_are_a_list_and_other_commas_are_not(tmp_path):
    export = column(tmp_path, [r"Shop/Mice \/ Keys", "Shop/Gear,Shop/Gear/Bags", "Shop/Hats, Caps"])
    assert paths(export) == [
        ["Shop > Mice / Keys"],
        ["Shop > Gear", "Shop > Gear > Bags"],
        ["Shop > Hats, Caps"],
    ]
    assert written(export, "Shop > Mice / Keys") == r"Shop/Mice \/ Keys"


def test_the_taxonomy_says_which_slashes_are_in_names(tmp_path):
    flat = column(tmp_path, ["TV/Video", "Wear"], TAXONOMY)
    assert (paths(flat), written(flat, "TV/Video")) == ([["TV/Video"], ["Wear"]], "TV/Video")
    assert paths(column(tmp_path, ["Wear/Tops/Vests"], TAXONOMY)) == [["Wear > Tops/Vests"]]


def test_a_column_of_ids_is_filled_with_ids(tmp_path):
    export = column(tmp_path, ["2", "3.0", "1 > Wear > Dresses"], TAXONOMY)
    assert paths(export) == [["Wear > Dresses"], ["Wear > Tops/Vests"], ["Wear > Dresses"]]
    assert written(export, "Wear > Tops/Vests") == "3"
    # The model knows its ids, in a file with no example and with no taxonomy.
    assert written(column(tmp_path, [""], None, export.saved_layout()), "Wear > Dresses") == "2"


@pytest.mark.parametrize("start", ["", "gid://shopify/TaxonomyCategory/"])
def test_ids_are_as_long_as_the_columns(tmp_path, start):
    taxonomy = "gid://shopify/TaxonomyCategory/a : A\ngid://shopify/TaxonomyCategory/a-1 : A > B\n"
    assert written(column(tmp_path, [start + "a-1"], taxonomy), "A") == start + "a"


def test_a_renamed_node_is_followed_by_its_id_both_ways(tmp_path):
    saved = column(tmp_path, ["2", "3"], TAXONOMY).saved_layout()
    later = column(tmp_path, ["Wear > Frocks"], "1 - Wear\n2 - Wear > Frocks\n", saved)
    assert paths(later) == [["Wear > Dresses"]]
    assert written(later, "Wear > Dresses") == "Wear > Frocks"
    assert written(later, "Wear > Tops/Vests") == "Wear"


def test_breadcrumbs_are_written_with_the_files_own_objects(tmp_path):
    home, mugs = {"name": "Home", "url": "http://a/h"}, {"name": "Mugs >1l", "url": "http://a/m"}
    export = column(tmp_path, [json.dumps([home, mugs])])
    ((path,),) = paths(export)
    assert json.loads(written(export, path)) == [home, mugs]
    assert json.loads(written(export, "Home > Cups")) == [home, {"name": "Cups"}]


def test_a_path_past_the_limit_is_refused_unless_it_is_cut(tmp_path):
    assert paths(column(tmp_path, [">".join("a" * 32)])) == [[" > ".join("a" * 32)]]
    with pytest.raises(InputError, match=r"33 levels.*--max-depth"):
        column(tmp_path, [">".join("a" * 33)])
    assert paths(column(tmp_path, ["a>" * 400_000], TAXONOMY)) == [[]]
    assert paths(column(tmp_path, ["a>" * 400_000], max_depth=2)) == [["a > a"]]
    with pytest.raises(InputError, match="in the taxonomy"):
        column(tmp_path, ["a"], "a>" * 33)
