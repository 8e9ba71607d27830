"""A small shop's week, with default settings."""

import logging
import random
import shutil
from dataclasses import replace
from itertools import product

import pytest
from support import read_products, write_rows
from taxonomy_copy import write_copy

from mm_attr import AttributePredictor, Layout, Recipe, evaluate, fill
from mm_attr.encoders.towers.base import PhotoHalf
from mm_attr.errors import InputError
from mm_attr.workflows.demo import drawings

COLOURS = ["Black", "Green", "Navy", "Red", "Yellow"]
GARMENTS = {"Vest": "Tops", "Jumper": "Tops", "Skirt": "Bottoms", "Shorts": "Bottoms"}


def titled(*words):
    generator = random.Random(" ".join(map(str, words)))
    style, fabric = map(generator.choice, (drawings.STYLES, drawings.FABRICS))
    return " ".join([style, fabric, *(word.lower() for word in words if isinstance(word, str))])


@pytest.fixture
def run(tmp_path):
    """Fills rows of a title and cells. Returns the summary, the products and the review."""

    def filled(names, rows, layout=None, recipe=None, **options):
        numbered = ([number, *row] for number, row in enumerate(rows))
        shop = write_rows(tmp_path / "shop.csv", [["id", "title", *names], *numbered])
        summary = fill(shop, None, tmp_path / "out.csv", layout or Layout(names), recipe, **options)
        review = {(int(r["id"]), r["attribute"]): r for r in read_products(summary.review)}
        return summary, read_products(tmp_path / "out.csv"), review

    return filled


@pytest.fixture
def colours(tmp_path):
    rows = [["attribute", "value"], *(["colour", colour] for colour in COLOURS)]
    return Layout(values=write_rows(tmp_path / "values.csv", rows))


def test_with_no_labels_every_guess_goes_to_the_review(run, colours):
    rows = [[titled(colour, "vest"), ""] for colour in COLOURS]
    summary, products, review = run(["colour"], rows, colours)
    assert [each["colour"] for each in products] == [""] * 5
    assert [line["value"] for line in review.values()] == COLOURS
    assert "5 no labels" in str(summary)
    assert "mm-attr serve --review" in str(summary)
    _, products, _ = run(["colour"], rows, colours, precision=0)
    assert [each["colour"] for each in products] == COLOURS


def test_with_no_labels_and_no_list_the_option_is_named(run):
    with pytest.raises(InputError, match="--values"):
        run(["colour"], [["red vest", ""]])


def test_a_listed_value_that_no_row_has_can_be_written(run, colours):
    rows = [[titled(c, g, n), c] for c, g, n in product(COLOURS[:4], GARMENTS, range(3))]
    _, products, _ = run(["colour"], [*rows, ["Slim yellow vest", ""]], colours, precision=0)
    assert products[-1]["colour"] == "Yellow"


def test_a_node_that_no_row_has_is_written_and_the_model_keeps_the_taxonomy(run, tmp_path):
    taxonomy = tmp_path / "taxonomy.txt"
    taxonomy.write_text("".join(f"Clothes > {up} > {name}\n" for name, up in GARMENTS.items()))
    layout = Layout(path="category", taxonomy=taxonomy)
    run(["category"], [[titled(name), ""] for name in GARMENTS], layout)
    taxonomy.unlink()
    fill(tmp_path / "shop.csv", tmp_path / "out.model", tmp_path / "next.csv", precision=0)
    written = [each["category"] for each in read_products(tmp_path / "next.csv")]
    assert written == [f"Clothes > {up} > {name}" for name, up in GARMENTS.items()]


def colour_sets(without=()):
    sets = [[a, b] if a != b else [a] for a in COLOURS for b in COLOURS if a <= b]
    each = product((s for s in sets if s != without), GARMENTS)
    return [[titled(*colours, garment), ";".join(colours)] for colours, garment in each]


def test_a_set_is_written_whole_even_if_no_row_has_it(run, tmp_path):
    layout = Layout(["colour"], list_separator=";")
    blanks = [[titled("green", "red", "vest"), ""], [titled("navy", "skirt", 1), ""]]
    _, products, review = run(["colour"], [*colour_sets(["Green", "Red"]), *blanks], layout)
    assert products[-2]["colour"] == "Green;Red"
    assert [line["value"] for line in review.values()] == ["Green; Red", "Navy"]

    predictor = AttributePredictor.from_pretrained(tmp_path / "out.model")
    assert predictor.predict("Soft black yellow vest") == {"colour": ["Black", "Yellow"]}
    assert predictor.predict("vest", known={"colour": ["Red", "Navy"]})["colour"] == ["Red", "Navy"]
    half = [["title", "colour"], ["Soft black yellow vest", "Black"], ["Soft red vest", "Red"]]
    assert evaluate(write_rows(tmp_path / "half.csv", half), predictor)["chain_accuracy"] == 0.5


def test_the_network_alone_writes_the_sets_that_it_saw(run, tiny_recipe):
    rows = [*colour_sets(), *colour_sets(), ["Soft green red vest", ""]]
    layout = Layout(["colour"], list_separator=";")
    _, products, _ = run(["colour"], rows, layout, tiny_recipe(inputs="text"), precision=0)
    assert products[-1]["colour"] == "Green;Red"


def test_several_paths_are_a_set(run):
    def row(garment, is_sale, number):
        paths = [f"Clothes > {garment}", *["Offers > Sale"] * is_sale]
        return [titled(garment, *["sale"] * is_sale, number), ";".join(paths)]

    rows = [row(*each) for each in product(GARMENTS, [0, 1], range(8))]
    blanks = [[row("Vest", is_sale, 9)[0], ""] for is_sale in (0, 1)]
    _, products, _ = run(["tree"], rows + blanks, Layout(path="tree", list_separator=";"))
    assert [p["tree"] for p in products[-2:]] == ["Clothes > Vest", "Clothes > Vest;Offers > Sale"]


@pytest.mark.parametrize("none", ["", "n/a"])
@pytest.mark.parametrize("precision", [0, 0.95])
def test_an_attribute_is_left_alone_where_it_does_not_apply(run, none, precision):
    def row(garment, neck, colour):
        is_top = GARMENTS[garment] == "Tops"
        title = titled(colour, *[neck] * is_top, garment)
        return [title, garment, colour, neck if is_top else none]

    rows = [row(*each) for each in product(GARMENTS, ["Round", "Square"], COLOURS)]
    blanks = [["Soft red cotton skirt", "", "", ""], ["Soft red cotton square vest", "", "", ""]]
    names = ["type", "colour", "neckline"]
    layout = Layout(names, none=[none] if none else [])
    summary, products, review = run(names, rows + blanks, layout, precision=precision)
    assert [each["neckline"] for each in products[-2:]] == ["", "Square"]
    assert [row for row, name in review if name == "neckline"] == [len(rows) + 1]
    assert "do not apply" in str(summary)


def test_categories_that_nobody_has_reached_still_get_their_questions(run):
    rows = [
        [titled(c, g, n), g, *([c, "Plain"] if GARMENTS[g] == "Tops" else ["", ""])]
        for c, g, n in product(COLOURS, GARMENTS, range(2))
    ]
    assert len(run(["type", "colour", "pattern"], rows)[2]) == len(rows)


def test_text_in_another_language_gets_the_multilingual_encoder(run, caplog):
    caplog.set_level(logging.INFO, "mm_attr")
    run(["colour"], [["Soft red vest", "Red"], ["Slim navy vest", ""]])
    assert "multilingual" not in caplog.text
    run(["colour"], [["Vestido rojo largo", "Rojo"], ["Camiseta azul corta", ""]])
    assert "multilingual" in caplog.text


def test_without_a_network_one_line_names_the_preset_that_needs_none(run):
    with pytest.raises(InputError, match=r"Cannot download owner/encoder.*--preset fast"):
        run(["colour"], [["red vest", "Red"]], recipe=Recipe(text_encoder="owner/encoder"))


def test_next_week_only_new_photos_are_encoded(tmp_path, monkeypatch):
    encoded, forward = [], PhotoHalf.forward
    monkeypatch.setattr(PhotoHalf, "forward", lambda s, x: encoded.append(len(x)) or forward(s, x))
    layout = replace(drawings.LAYOUT, attributes=["colour"])
    for products, new in ((40, 40), (43, 3)):
        encoded.clear()
        shop = drawings.draw_catalogue(tmp_path / "shop", products, seed=7, labelled=25)
        fill(shop, None, tmp_path / "out.csv", layout)
        assert sum(encoded) == new
        shutil.rmtree(tmp_path / "shop")


def test_a_shopify_export_needs_no_option_and_gets_only_handles_that_the_store_has(tmp_path):
    category, fabric = "Product Category", "Fabric (product.metafields.shopify.fabric)"
    rows = [[f"{c} {s} cotton tops", "Wear > Tops", "cotton"] for c in COLOURS for s in "abcd"]
    rows += [["Soft wool tops", "Wear > Tops", ""], ["Soft cotton tops", "Wear > Tops", ""]]
    rows += [["Soft cotton hat", "Wear > Hats, Caps", ""]]
    lines = [["Handle", "Title", category, fabric], *([f"p{n}", *r] for n, r in enumerate(rows))]
    layout = Layout(taxonomy=write_copy(tmp_path / "taxonomy"))
    shop = write_rows(tmp_path / "export.csv", lines)
    summary = fill(shop, None, tmp_path / "out.csv", layout, precision=0)
    filled = read_products(tmp_path / "out.csv")
    assert list(filled[0]) == lines[0]
    assert {each[fabric] for each in filled} == {"cotton", ""}
    assert [each[fabric] for each in filled[-2:]] == ["cotton", ""]
    asked = [line["id"] for line in read_products(summary.review) if line["attribute"] == fabric]
    assert asked == ["p20", "p21"]
