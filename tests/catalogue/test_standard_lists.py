import pytest
from exports import Export
from taxonomy_copy import FILES

from mm_attr import InputError, Layout

CATEGORY, GOOGLE = "Product Category", "Google Shopping / Google Product Category"
COLOUR = "Color (product.metafields.shopify.color-pattern)"
FABRIC, TEJIDO = (f"{name} (product.metafields.shopify.fabric)" for name in ("Fabric", "Tejido"))
SIZE = "Size (product.metafields.shopify.size)"
SPANISH = f"""
Handle,Title,{CATEGORY},{COLOUR},{TEJIDO}
a,Camisa de algodón para el verano,Ropa > Camisas,blanco; avena,algodon-1
b,Gorro con borla y forro,,,
"""


def test_a_spanish_shop_keeps_its_handles_and_gets_both_names(tmp_path, taxonomy):
    lists = Export(tmp_path, SPANISH, taxonomy=taxonomy).catalogue.lists
    assert lists[CATEGORY].names == {
        "Wear": ["Wear", "Ropa"],
        "Wear > Tops": ["Tops", "Camisas"],
        "Wear > Tops > Polos": ["Polos", "Polos"],
        "Wear > Hats, Caps": ["Hats, Caps", "Sombreros"],
    }
    assert lists[CATEGORY].meanings == dict.fromkeys(lists[CATEGORY].names, "")
    assert lists[COLOUR].names == {
        "avena": ["avena"],
        "blanco": ["White", "Blanco"],
        "azul-marino": ["Navy blue", "Azul marino"],
        "lunares": ["Dots", "Lunares"],
    }
    assert list(lists[TEJIDO].meanings) == ["algodon-1", "lana"]
    assert lists[COLOUR].applies == {"Wear > Tops", "Wear > Hats, Caps"}
    assert (lists[CATEGORY].is_closed, lists[COLOUR].is_closed) == (True, False)


def test_handles_follow_the_columns_labels_when_the_text_is_english(tmp_path, taxonomy):
    text = f"Handle,Title,{TEJIDO}\na,Shirt for the summer,algodon\n"
    lists = Export(tmp_path, text, taxonomy=taxonomy).catalogue.lists
    assert lists[TEJIDO].names == {"algodon": ["Cotton", "Algodón"], "lana": ["Wool", "Lana"]}
    assert lists[CATEGORY].names == {}


def test_named_metafields_get_lists_and_cut_paths(tmp_path, taxonomy):
    text = f"Handle,Title,{CATEGORY},{SIZE},{FABRIC}\na,Tee,,s,\n"
    lists = Export(tmp_path, text, attributes=["size"], taxonomy=taxonomy).catalogue.lists
    assert list(lists) == ["size"]
    assert (lists["size"].names, lists["size"].applies) == (
        {"s": ["Small (S)"], "l": ["Large (L)"]},
        None,
    )
    options = {"path": CATEGORY, "attributes": ["Fabric"], "max_depth": 1}
    lists = Export(tmp_path, text, taxonomy=taxonomy, **options).catalogue.lists
    assert (list(lists[CATEGORY].meanings), lists["Fabric"].applies) == (["Wear"], {"Wear"})


def test_translated_cells_are_the_same_nodes_and_the_model_remembers_them(tmp_path, taxonomy):
    text = "id,title,c\na,Tee,ropa > camisas\nb,Cap,Ropa > Boinas\n"
    export = Export(tmp_path, text, path="c", taxonomy=taxonomy)
    assert [p.labels["c"] for p in export.products.values()] == [["Wear > Tops"], ["Wear"]]
    later = Export(tmp_path, "id,title,c\na,Cap,Ropa > Sombreros\n", export.saved_layout())
    assert later.products["a"].labels == {"c": ["Wear > Hats, Caps"]}


def paths(export, name=CATEGORY):
    return [
        [" > ".join(path) for path in labels[name]]
        for labels in export.catalogue.to_dataset()["labels"]
    ]


def test_googles_category_labels_a_blank_one(tmp_path, taxonomy):
    text = f"Handle,Title,{CATEGORY},{GOOGLE}\na,Tee,,2\nb,Cap,,apparel > headwear\nc,Bag,,1\n"
    export = Export(tmp_path, text, taxonomy=taxonomy)
    expected = [["Wear > Tops"], ["Wear > Hats, Caps"], []]
    assert paths(export) == paths(Export(tmp_path, text, export.saved_layout())) == expected
    assert CATEGORY in export.products["a"].blanks
    assert export.products["a"].labels[CATEGORY] == []
    contradicted = Export(tmp_path, text + "d,Polo,Wear > Tops,3\n", taxonomy=taxonomy)
    assert paths(contradicted) == [[], [], [], ["Wear > Tops"]]


def test_shopifys_category_labels_googles(tmp_path, taxonomy):
    text = f"Handle,Title,{CATEGORY},{GOOGLE}\na,Polo,Wear > Tops > Polos,\n"
    export = Export(tmp_path, text, path=GOOGLE, taxonomy=taxonomy)
    assert paths(export, GOOGLE) == [["Apparel > Shirts"]]


def test_a_feed_takes_googles_nodes_from_shopifys_copy(tmp_path, taxonomy):
    text, name = "id,title,google_product_category\na,Tee,2\n", "google_product_category"
    export = Export(tmp_path, text, taxonomy=taxonomy)
    assert list(export.catalogue.lists[name].meanings) == [
        "Apparel",
        "Apparel > Shirts",
        "Apparel > Headwear",
    ]
    later = Export(tmp_path, text, export.saved_layout())
    assert later.catalogue.labels.written(name, "Apparel > Headwear") == "3"
    (tmp_path / "shopify.txt").write_text(FILES["dist/en/categories.txt"])
    with pytest.raises(InputError, match="--taxonomy google"):
        Export(tmp_path, text, taxonomy=tmp_path / "shopify.txt")


def test_a_feed_in_its_own_words_gets_no_list(tmp_path):
    text = "id,title,item_group_id,gender,age_group\na,Tee,,damen,Adult\n"
    lists = Export(tmp_path, text, attributes=["gender", "age_group"]).catalogue.lists
    assert {name: list(each.meanings) for name, each in lists.items()} == {
        "age_group": ["newborn", "infant", "toddler", "kids", "adult"]
    }


def test_a_guess_is_only_a_handle_that_the_export_has(tmp_path):
    text = f"Handle,Title,Type,{COLOUR}\na,Tee,,red; navy-blue\nb,Cap,,\n"
    saved = Layout(["Type", COLOUR, FABRIC], sets=[COLOUR, FABRIC])
    labels = Export(tmp_path, text, saved).catalogue.labels
    assert labels.may_guess(COLOUR, "Navy blue; red")
    assert labels.may_guess("Type", "Anything")
    assert not labels.may_guess(COLOUR, "red; white")
    assert not labels.may_guess(FABRIC, "wool")
    assert labels.written(COLOUR, "red; white") == "red; white"


def test_a_suggested_column_is_appended_only_when_written(tmp_path):
    header = ["Handle", "Title", "Option1 Name", "Option1 Value"]
    saved = Layout([FABRIC, SIZE, "Fit"], sets=[FABRIC, SIZE])
    export = Export(tmp_path, ",".join(header) + "\na,Tee,,\n", saved)
    assert export.filled(a={"Fit": "Slim"}) == [[*header, "Fit"], ["a", "Tee", "", "", "Slim"]]
    assert export.changes(a={"Fit": "Slim"})[0] == [*header, "Fit"]
    assert (
        export.filled(a={SIZE: "S; L", "Fit": "Slim"})
        == export.changes(a={SIZE: "S; L", "Fit": "Slim"})
        == [[*header, SIZE, "Fit"], ["a", "Tee", "", "", "s; l", "Slim"]]
    )
