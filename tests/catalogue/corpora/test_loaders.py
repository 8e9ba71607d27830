import gzip
import json
import shutil

import datasets
import pytest
from PIL import Image
from support import write_rows

from mm_attr import AttributePredictor, InputError, Layout, evaluate, train
from mm_attr.catalogue.corpora import amazon, kaggle, rakuten
from mm_attr.catalogue.layout import AMAZON_CLOTHING
from mm_attr.catalogue.photos.opening import open_photo
from mm_attr.catalogue.sources import open_source

CELLS = ["Men", "Apparel", "Topwear", "Shirts", "Blue", "Fall", "2012"]


@pytest.fixture
def kaggle_folder(tmp_path):
    folder = tmp_path / "corpus" / "fashion"
    (folder / "images").mkdir(parents=True)
    lines = [",".join([str(n), *CELLS, "NA", f"Shirt {n}, slim"]) for n in range(40)]
    (folder / "styles.csv").write_text("\n".join([",".join(kaggle.COLUMNS), *lines]) + "\n")
    for number in range(1, 40):
        Image.new("RGB", (60, 80), "blue").save(folder / "images" / f"{number}.jpg")
    return folder


def test_kaggle_is_the_same_from_a_folder_a_zip_and_the_hub(kaggle_folder, tmp_path):
    columns = {name: [cell] * 40 for name, cell in zip(kaggle.ATTRIBUTES, CELLS, strict=False)}
    hub_copy = datasets.Dataset.from_dict(
        columns
        | {
            "id": range(40),
            "year": [2012.0] * 40,
            "usage": [None] * 40,
            "productDisplayName": [f"Shirt {n}, slim" for n in range(40)],
            "image": [Image.new("RGB", (60, 80))] * 40,
        }
    )
    archive = shutil.make_archive(tmp_path / "kaggle", "zip", kaggle_folder.parent)
    loaded = [kaggle.load_kaggle(source) for source in (kaggle_folder, archive, hub_copy)]
    for splits in loaded:
        assert splits.num_rows == {"train": 30, "validation": 5, "test": 5}
        assert len({id_ for split in splits.values() for id_ in split["id"]}) == 40
        product = splits["test"][0]
        assert product["text"] == f"Shirt {product['id']}, slim"
        assert list(product["labels"].values()) == [*CELLS, ""]
        assert open_photo(product["image"]).size == (60, 80)
        assert splits["test"]["id"][:] == loaded[0]["test"]["id"][:]
    assert kaggle.load_kaggle(archive, seed=1)["test"]["id"][:] != loaded[0]["test"]["id"][:]


def test_the_missing_class_is_scored_but_never_written(kaggle_folder, tiny_recipe, tmp_path):
    table = kaggle_folder / "styles.csv"
    suits = "".join(",".join([str(n), *CELLS, "Formal", "Suit\n"]) for n in range(100, 110))
    table.write_text(table.read_text() + suits)
    layout = Layout(corpus="kaggle")
    train(kaggle_folder, tmp_path / "model", layout, tiny_recipe(epochs=10))
    scores = evaluate(kaggle_folder, tmp_path / "model", layout)
    assert (scores["split"], scores["rows"], scores["attribute_accuracy"]["usage"]) == (
        "test",
        6,
        1,
    )
    assert (
        AttributePredictor.from_pretrained(tmp_path / "model").predict("Shirt 3")["usage"] is None
    )


def test_another_file_is_not_kaggle(catalogue):
    with pytest.raises(InputError, match="not the Kaggle corpus"):
        kaggle.load_kaggle(catalogue)


def test_rakuten(tmp_path):
    header = ["id", "title", "image", *map(str.upper, rakuten.ATTRIBUTES)]
    rows = [[n, "ｼｬﾂ", f"{n}.jpg", *"abcdefg"] for n in range(24)]
    splits = rakuten.load_rakuten(write_rows(tmp_path / "rakuten.csv", [header, *rows]))
    assert splits.num_rows == {"train": 18, "validation": 3, "test": 3}
    assert splits["test"][0]["labels"] == dict(zip(rakuten.ATTRIBUTES, "abcdefg", strict=True))


ESCAPED = AMAZON_CLOTHING.replace("&", "&amp;")
URL = "http://127.0.0.1/1.jpg"
FORMATS = {
    "2014": repr(
        {
            "asin": "A",
            "title": "Tom's &amp; Co",
            "imUrl": URL,
            "categories": [[AMAZON_CLOTHING, "Men"], ["Toys"]],
        }
    ),
    "2018": json.dumps(
        {
            "asin": "A",
            "title": "Tom&#39;s &amp; Co",
            "imageURL": [URL],
            "category": [ESCAPED, "Men"],
        }
    ),
    "2023": json.dumps(
        {
            "parent_asin": "A",
            "title": "Tom's & Co",
            "images": [{"large": URL}],
            "categories": [AMAZON_CLOTHING, "Men"],
        }
    ),
}


@pytest.mark.parametrize("year", FORMATS)
@pytest.mark.parametrize("name", ["meta.json", "meta.json.gz"])
def test_amazon_formats(tmp_path, year, name):
    toy = json.dumps({"asin": "B", "title": '<span class="a-size', "category": ["Toys"]})
    content = "\n".join([FORMATS[year], FORMATS[year], toy]).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    labels = {"category": [[AMAZON_CLOTHING, "Men"]]}
    assert list(amazon.read_amazon(tmp_path / name)) == [
        {"id": "A", "text": "Tom's & Co", "image": URL, "labels": labels}
    ]
    assert [p["text"] for p in amazon.read_amazon(tmp_path / name, "")] == ["Tom's & Co", ""]


def write_amazon(path, products):
    chains = [[AMAZON_CLOTHING, "Men"], [AMAZON_CLOTHING, "Women", "Hats"]]
    lines = (repr({"asin": str(n), "title": "Cap", "categories": chains}) for n in range(products))
    path.write_text("\n".join(lines) + "\n")
    return path


def test_amazon_splits_by_product_and_sees_an_edited_file(tmp_path):
    splits = amazon.load_amazon(write_amazon(tmp_path / "meta.json", 40))
    assert splits.num_rows == {"train": 60, "validation": 10, "test": 5}
    assert sum(len(set(split["id"])) for split in splits.values()) == 40
    assert [len(split[0]["labels"]["category"]) for split in splits.values()] == [1, 1, 2]
    assert amazon.load_amazon(write_amazon(tmp_path / "meta.json", 48)).num_rows["test"] == 6


def test_any_of_an_amazon_products_chains_is_right_at_test(tmp_path, tiny_recipe):
    source, layout = write_amazon(tmp_path / "meta.json", 40), Layout(corpus="amazon")
    validation = train(source, tmp_path / "model", layout, tiny_recipe(epochs=10))
    assert validation["chain_accuracy"] == 0.5
    assert evaluate(source, tmp_path / "model", layout)["chain_accuracy"] == 1


def test_an_amazon_line_is_never_executed(tmp_path):
    marker = tmp_path / "executed"
    source = write_amazon(tmp_path / "meta.json", 30)
    source.write_text(source.read_text() + f"{{'asin': open({str(marker)!r}, 'w')}}")
    with pytest.raises(InputError, match="line 31"):
        amazon.load_amazon(source)
    assert not marker.exists()


def test_an_amazon_file_without_clothing_says_so(tmp_path):
    with pytest.raises(InputError, match="--amazon-category"):
        amazon.load_amazon(write_amazon(tmp_path / "meta.json", 30), "Toys")


@pytest.mark.parametrize(
    ("levels", "features", "path"),
    [
        (["Tops", "Soft &amp; light", "Slim"], ["Soft & light", "Slim"], ["Tops"]),
        (["Coats", "Leather", "Leather", "Slim"], ["Leather", "Slim"], ["Coats", "Leather"]),
        (["Tops", "100% Cotton", "Slim"], [], ["Tops"]),
        (["Jeans", "Zipper closure"], [], ["Jeans"]),
        (["Baby", "0-24 Months", "Imported Lace"], [], ["Baby", "0-24 Months", "Imported Lace"]),
    ],
)
def test_a_2018_path_stops_before_the_feature_bullets(tmp_path, levels, features, path):
    record = {"asin": "A", "category": [ESCAPED, *levels], "feature": features}
    (tmp_path / "meta.json").write_text(json.dumps(record))
    (product,) = amazon.read_amazon(tmp_path / "meta.json")
    assert product["labels"] == {"category": [[AMAZON_CLOTHING, *path]]}


def test_amazon_paths_are_cut_and_the_model_remembers_it(tmp_path):
    source = write_amazon(tmp_path / "meta.json", 40)
    for depth, paths in ((1, [[]]), (2, [["Men"], ["Women"]])):
        splits = open_source(source, Layout(corpus="amazon", max_depth=depth))
        assert [path[1:] for path in splits.parts["test"][0]["labels"]["category"]] == paths
        assert splits.layout.max_depth == depth
