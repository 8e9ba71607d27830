"""One contract for all six heads."""

import json
import shutil

import pytest
import torch
from support import read_products, write_rows
from transformers import AutoModel, AutoProcessor, AutoTokenizer, pipeline

from mm_attr import AttributePredictor, InputError, Layout, evaluate, load_catalogue, train
from mm_attr.attributes.modeling.heads import HEADS
from mm_attr.catalogue.splits import validation_split
from mm_attr.schema.chain import UNKNOWN
from mm_attr.workflows.demo.drawings import GARMENTS, LAYOUT

pytestmark = pytest.mark.parametrize("head", HEADS)


@pytest.fixture
def folder(trained, head):
    return trained(head)


@pytest.fixture
def loaded(folder):
    return AttributePredictor.from_pretrained(folder)


@pytest.fixture
def products(fresh_catalogue):
    rows = read_products(fresh_catalogue)[:6]
    products = [{"title": r["title"], "image": fresh_catalogue.parent / r["image"]} for r in rows]
    products[0]["title"] = products[1]["image"] = None
    products[2]["title"] *= 4
    return products


def encode(processor, products, **options):
    titles, photos = ([product[key] for product in products] for key in ("title", "image"))
    return processor(text=titles, images=photos, **options)


def test_learns_and_writes_consistent_chains(command, folder, loaded, fresh_catalogue):
    scores = json.loads(command("evaluate", fresh_catalogue, "--model", folder, "--json"))
    assert scores["attribute_accuracy"]["type"] > 0.6  # chance is 1 in 7
    assert scores["attribute_accuracy"]["colour"] > 0.6
    for found in loaded.predict_many({"title": r["title"]} for r in read_products(fresh_catalogue)):
        assert found.values["category"] == GARMENTS[found.values["type"]][0]


def test_a_product_scores_the_same_alone_and_in_a_padded_batch(loaded, products):
    together = loaded.model(**encode(loaded.processor, products)).logits
    for row, product in enumerate(products):
        alone = loaded.model(**encode(loaded.processor, [product])).logits
        torch.testing.assert_close(alone[0], together[row], atol=1e-4, rtol=1e-4)
    assert [p.values for p in loaded.predict_many(products)] == [
        loaded.predict(**product) for product in products
    ]


def test_a_moved_folder_loads_through_the_auto_classes(head, folder, loaded, products, tmp_path):
    moved = shutil.copytree(folder, tmp_path / "moved")
    model, processor = AutoModel.from_pretrained(moved), AutoProcessor.from_pretrained(moved)
    assert type(model) is HEADS[head]
    assert not any(w.requires_grad for w in model.encoder.image.backbone.parameters())
    assert AutoTokenizer.from_pretrained(moved).get_vocab() == processor.tokenizer.get_vocab()
    expected = [prediction.values for prediction in loaded.predict_many(products)]
    assert processor.batch_decode(model.generate(**encode(processor, products))) == expected
    task = pipeline("product-attributes", model=str(moved))
    assert task(products, batch_size=4) == expected
    assert task(products[1]["title"]) == expected[1]


def test_saving_keeps_every_weight(head, loaded, products, tmp_path):
    loaded.model.save_pretrained(tmp_path)
    inputs = encode(loaded.processor, products)
    assert torch.equal(
        HEADS[head].from_pretrained(tmp_path)(**inputs).logits, loaded.model(**inputs).logits
    )


def test_another_heads_class_refuses_the_folder(head, folder):
    other = HEADS["attentive" if head == "sequential" else "sequential"]
    with pytest.raises(InputError, match="AutoModel"):
        other.from_pretrained(folder)


def test_a_known_value_is_kept_and_its_parent_agrees(loaded):
    values = loaded.predict(title="Classic red cotton tee", known={"type": "Skirt"})
    assert (values["category"], values["type"]) == ("Bottoms", "Skirt")


def test_blank_labels_teach_nothing(loaded, products):
    labels = torch.full((len(products), 5), UNKNOWN)
    loss = loaded.model(**encode(loaded.processor, products), labels=labels).loss
    assert loss.item() == pytest.approx(0, abs=1e-5)


def test_beams_and_attentions(head, loaded, products):
    result = loaded.model.generate(
        **encode(loaded.processor, products),
        num_beams=3,
        num_return_sequences=2,
        output_attentions=True,
        return_dict_in_generate=True,
    )
    chains = loaded.processor.batch_decode(result)
    assert len(chains) == 12
    assert chains[0] != chains[1]
    assert bool(result.cross_attentions[0]) == ("attentive" in head or head == "sequential")


@pytest.mark.parametrize(("inputs", "absent"), [("text", "image"), ("image", "text")])
def test_one_input_alone(head, inputs, absent, catalogue, tiny_recipe, tmp_path):
    splits = validation_split(load_catalogue(catalogue, LAYOUT))
    once = {"eval_steps": 64, "save_steps": 64}
    recipe = tiny_recipe(head=head, inputs=inputs, arguments={"max_steps": 64, **once})
    scores = train(splits, tmp_path, recipe=recipe)
    assert scores["attribute_accuracy"]["type" if inputs == "text" else "colour"] > 0.35
    model = AutoModel.from_pretrained(tmp_path)
    assert getattr(model.encoder, absent) is None
    assert evaluate(splits, tmp_path)["chain_accuracy"] == scores["chain_accuracy"]


def test_paths(head, tiny_recipe, tmp_path):
    paths = {
        "men boot": "Men > Shoes > Boots",
        "men shoe": "Men>Shoes",
        "lady shoe": "Women >> Shoes",
    }
    rows = [[f"{title} {n}", path] for n, (title, path) in enumerate([*paths.items()] * 15)]
    table = write_rows(tmp_path / "paths.csv", [["title", "path"], *rows])
    arguments = (table, tmp_path / "model", Layout(path="path"), tiny_recipe(head=head, epochs=20))
    if head not in ("sequential", "multiclass"):
        with pytest.raises(InputError, match="needs fixed attributes"):
            train(*arguments)
        return
    assert train(*arguments)["hierarchical_f1"] == 1
    predictor = AttributePredictor.from_pretrained(tmp_path / "model")
    assert [predictor.predict(title)["path"] for title in paths] == [
        "Men > Shoes > Boots",
        "Men > Shoes",
        "Women > Shoes",
    ]
