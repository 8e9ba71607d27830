"""Blanks that are not like the labelled products."""

import logging
import random
import shutil
import string
from dataclasses import replace

import pytest
from PIL import Image, ImageDraw
from support import FIXTURES, read_products, read_rows, write_rows

from mm_attr import AttributePredictor, InputError, Layout, Recipe, ReviewSession, fill, train
from mm_attr.attributes.decoding.prediction import NO_PHOTO, UNLIKELY_VALUE
from mm_attr.workflows.demo import drawings
from mm_attr.workflows.lessons import open_lessons

SAVED = FIXTURES / "format-1" / "model"
COLOURS = ["Black", "Green", "Navy", "Red"]
TEXT = Recipe(inputs="text")


def names(count, seed=0):
    generator = random.Random(seed)
    return ["".join(generator.choices(string.ascii_lowercase, k=7)) for _ in range(count)]


def filled(folder, rows, header=("id", "title", "colour"), name="shop", **layout):
    shop = write_rows(folder / f"{name}.csv", [header, *rows])
    summary = fill(shop, None, folder / f"{name}-out.csv", Layout(header[2:], **layout), TEXT)
    return summary, read_products(folder / f"{name}-out.csv")


def sizes(colour_of, is_labelled):
    return [
        [
            f"{n}{size}",
            f"{name} soft cotton vest - {size}",
            colour_of(n, size) * is_labelled(n, size),
        ]
        for n, name in enumerate(names(80))
        for size in ("XS", "S", "M", "L")
    ]


def by_product(number, _):
    return random.Random(number).choice(COLOURS)


def test_sizes_of_one_product_do_not_vouch_for_each_other(tmp_path):
    summary, _ = filled(tmp_path, sizes(by_product, lambda number, _: number < 60))
    assert (summary.filled_cells, summary.review_cells) == (0, 80)


def test_a_labelled_variant_counts_where_variants_agree(tmp_path):
    summary, products = filled(tmp_path, sizes(by_product, lambda _, size: size != "L"))
    assert summary.filled_cells > 50
    assert all(p["colour"] in ("", by_product(row // 4, "")) for row, p in enumerate(products))


def test_a_labelled_variant_does_not_count_where_they_differ(tmp_path):
    rows = sizes(lambda n, size: by_product(f"{n}{size}", ""), lambda _, size: size != "L")
    assert filled(tmp_path, rows)[0].filled_cells == 0


def stated(colours, count, seed, labelled=True):
    chosen = random.Random(seed).choices(colours, k=count)
    each = zip(names(count, seed), chosen, strict=True)
    return [[name, f"{name} soft {c.lower()} cotton vest", c * labelled] for name, c in each]


def test_a_value_that_no_label_has_is_not_replaced_by_a_known_one(tmp_path):
    blanks = stated(COLOURS, 40, 1, False) + stated(["Yellow"], 15, 2, False)
    _, products = filled(tmp_path, stated(COLOURS, 80, 0) + blanks)
    assert [p["colour"] for p in products[120:]] == [""] * 15
    assert sum(bool(p["colour"]) for p in products[80:120]) >= 28


def test_the_order_of_the_rows_changes_nothing(tmp_path):
    filled(tmp_path, stated(COLOURS, 80, 0))
    rows, results = stated([*COLOURS, "Yellow"], 60, 1, False), []
    for order in (rows, rows[::-1]):
        shop = write_rows(tmp_path / "new.csv", [["id", "title", "colour"], *order])
        fill(shop, tmp_path / "shop-out.model", tmp_path / "new-out.csv")
        results.append(sorted(read_rows(tmp_path / "new-out.csv")))
    assert results[0] == results[1]


def test_the_summary_says_what_was_written_and_ends_with_the_next_command(tmp_path):
    blanks = [*stated(COLOURS, 20, 1, False), ["x", "soft cotton vest", ""]]
    summary, _ = filled(tmp_path, stated(COLOURS, 80, 0) + blanks)
    header, _, row = (line.split("|")[1:-1] for line in summary.table.splitlines())
    cells = dict(zip(map(str.strip, header), map(str.strip, row), strict=True))
    assert cells["Filled"] == f"{summary.filled_cells} of 21"
    assert cells["Expected right"].endswith(" to 100%)")
    assert 25 <= int(cells["Commonest value"][:-1]) < 40
    assert cells["Left because"]
    assert str(summary).endswith(f"mm-attr serve --review {summary.review} --inputs=text")


class TestHistory:
    @pytest.fixture
    def week(self, tmp_path):
        """Returns last week's filled rows, and the ids whose colour the fill wrote."""
        rows = [*stated(COLOURS, 60, 0), *stated(COLOURS, 20, 1, False), ["x", "plain vest", ""]]
        _, products = filled(tmp_path, rows)
        guessed = [p["id"] for p in products[60:] if p["colour"]]
        assert len(guessed) > 10
        return [list(product.values()) for product in products], guessed

    def labels(self, folder, rows, **layout):
        folder.mkdir(exist_ok=True)
        export = write_rows(folder / "export (2).csv", [["id", "title", "colour"], *rows])
        lessons, _ = open_lessons(export, Layout(["colour"], **layout), TEXT, None)
        return [row["labels"]["colour"] for row in lessons.whole]

    def test_a_guess_is_no_label_in_a_fresh_export(self, week, tmp_path, caplog):
        caplog.set_level(logging.INFO, "mm_attr")
        assert not any(self.labels(tmp_path, week[0])[60:])
        assert f"{len(week[1])} cells are set aside" in caplog.text

    @pytest.mark.parametrize("column", [0, 1], ids=["new ids", "new titles"])
    def test_nor_after_the_product_has_changed(self, week, tmp_path, column):
        for row in week[0][50:] if column == 0 else week[0][60:65]:
            row[column] += "2"
        labels = self.labels(tmp_path, week[0])
        assert (all(labels[:60]), any(labels[60:])) == (True, False)

    def test_a_review_elsewhere_counts_once_it_is_named(self, week, tmp_path):
        assert any(self.labels(tmp_path / "next", week[0])[60:])
        history = [tmp_path / "shop-out.review.csv"]
        assert not any(self.labels(tmp_path / "next", week[0], history=history)[60:])
        with pytest.raises(InputError, match="--history takes a review"):
            self.labels(tmp_path / "next", week[0], history=[tmp_path / "shop.csv"])

    def test_a_review_with_no_record_still_counts(self, week, tmp_path):
        (tmp_path / "shop-out.decisions.sqlite").unlink()
        assert not any(self.labels(tmp_path, week[0])[60:])

    def test_what_a_person_changed_or_decided_is_a_label(self, week, tmp_path):
        rows, guessed = week
        session = ReviewSession(tmp_path / "shop-out.review.csv")
        session.decide(*session.cells[-1], "Yellow")
        next(row for row in rows if row[0] == guessed[0])[2] = "Pink"
        assert list(filter(None, self.labels(tmp_path, rows)[60:])) == ["Pink", "Yellow"]

    def test_another_catalogue_with_the_same_ids_keeps_its_labels(self, week, tmp_path):
        rows = [[id_, f"other {n}", colour or "Red"] for n, (id_, _, colour) in enumerate(week[0])]
        assert all(self.labels(tmp_path, rows))


@pytest.fixture(scope="module")
def matcher(catalogue, tmp_path_factory):
    train(catalogue, out := tmp_path_factory.mktemp("matcher"), drawings.LAYOUT, TEXT)
    return out


@pytest.mark.parametrize(("given", "problem"), [("Skirt", "very unlikely"), ("Towel", "never saw")])
def test_a_wrong_or_unknown_given_value_settles_nothing(matcher, tmp_path, given, problem):
    rows = [["id", "title", "category", "type"], [1, "Slim red cotton jumper", "", given]]
    summary = fill(write_rows(tmp_path / "in.csv", rows), matcher, tmp_path / "out.csv")
    (product,) = read_products(tmp_path / "out.csv")
    assert (product["category"], product["type"]) == ("", given)
    assert problem in read_products(summary.review)[0]["problem"]


def test_a_right_given_value_is_believed_and_was_calibrated_for(matcher):
    predictor = AttributePredictor.from_pretrained(matcher)
    request = {"title": "Everyday light blue linen bermudas", "known": {"type": "Shorts"}}
    (prediction,) = predictor.predict_many([request])
    assert UNLIKELY_VALUE not in prediction.problems
    assert "given values" in prediction.estimates["pattern"].context


def test_no_alternative_outranks_the_first_choice(matcher, fresh_catalogue):
    requests = [{"title": row["title"]} for row in read_products(fresh_catalogue)]
    for model in (matcher, SAVED):
        for prediction in AttributePredictor.from_pretrained(model).predict_many(requests):
            for name in prediction.confidences:
                first, *others = (chance for _, chance in prediction.options(name))
                assert first >= max(others, default=0)


@pytest.mark.parametrize(
    ("colour", "writing", "evidence"),
    [("white", "", "text"), ("gainsboro", "No image", "text"), ("navy", "", "both")],
)
def test_a_blank_picture_is_no_photo_and_a_swatch_is_one(colour, writing, evidence):
    ImageDraw.Draw(photo := Image.new("RGB", (90, 90), colour)).text((20, 40), writing, "gray")
    predictor = AttributePredictor.from_pretrained(SAVED)
    assert next(predictor.predict_many([{"title": "vest", "image": photo}])).evidence == evidence


def test_a_picture_that_unrelated_products_share_is_no_photo(fresh_catalogue, tmp_path):
    photo = fresh_catalogue.parent / "images" / "0001.png"
    titles = ["soft tee", "linen chinos", "day dress", "wool jumper", "red vest"]
    unrelated = [[t, shutil.copy(photo, tmp_path / f"{t}.png"), "Red"] for t in titles]
    variants = [[f"slim red vest {n}", photo.with_stem("0002"), "Red"] for n in range(5)]
    shop = write_rows(tmp_path / "in.csv", [["title", "image", "colour"], *unrelated, *variants])
    summary = fill(shop, SAVED, tmp_path / "out.csv")
    assert (summary.contexts["type"], summary.problems.counts[NO_PHOTO]) == (
        {"text": 5, "both": 5},
        5,
    )
    lessons, _ = open_lessons(shop, replace(drawings.LAYOUT, attributes=["colour"]), Recipe(), None)
    assert list(map(bool, lessons.whole["image"])) == [False] * 5 + [True] * 5


def test_the_network_leaves_a_photo_that_is_unlike_its_products(predictor, tmp_path):
    noise = random.Random(0).randbytes(64 * 80 * 3)
    Image.frombytes("RGB", (64, 80), noise).save(tmp_path / "noise.png")
    shop = write_rows(tmp_path / "in.csv", [["image"], ["noise.png"]])
    assert fill(shop, predictor, tmp_path / "out.csv", inputs="image").filled_cells == 0
