import random

import pytest
from sklearn.metrics import f1_score
from support import PATHS, SCHEMA

from mm_attr import ChainMetric
from mm_attr.metrics.chains import score_chains, wilson_interval

VEST, BOOT = ("Tops", "Red", "Vest"), ("Shoes", "Red", "Boot")
PREDICTIONS = [VEST, VEST, ("Shoes", "Red", "Vest"), BOOT, VEST]
REFERENCES = [VEST, ("Tops", "Red", "Kimono"), BOOT, ("Shoes", None, "Boot"), (None, None, None)]


def named(chains):
    return [dict(zip(SCHEMA.names, chain, strict=True)) for chain in chains]


def test_scores_worked_out_by_hand():
    scores = score_chains(named(PREDICTIONS), named(REFERENCES), SCHEMA, {VEST, BOOT})
    assert scores["rows"] == 4  # the unseen Kimono counts; the row of blanks does not
    assert scores["chain_accuracy"] == 0.5
    assert scores["attribute_accuracy"] == {"category": 1, "colour": 1, "type": 0.5}
    assert scores["inconsistent_share"] == 0.25
    assert (scores["seen_rows"], scores["seen_chain_accuracy"]) == (2, 0.5)
    assert (scores["unseen_rows"], scores["unseen_chain_accuracy"]) == (1, 0)


def test_macro_f1_agrees_with_scikit_learn():
    generator = random.Random(0)
    predicted = generator.choices(["Boot", "Shirt", "Vest"], k=200)
    expected = generator.choices(["Boot", "Shirt", "Kimono"], [5, 3, 1], k=200)
    scores = score_chains(
        *(named([("Tops", "Red", t) for t in x]) for x in (predicted, expected)), SCHEMA
    )
    assert scores["attribute_macro_f1"]["type"] == pytest.approx(
        f1_score(expected, predicted, average="macro")
    )


def test_any_accepted_path_is_right_and_ancestors_earn_part():
    predictions = [{"path": "Women > Shoes"}, {"path": "Men > Shoes"}]
    references = [{"path": ["Men", "Women > Shoes"]}, {"path": ["Women", "Men > Shoes > Boots"]}]
    scores = score_chains(predictions, references, PATHS)
    assert scores["chain_accuracy"] == 0.5
    precision, recall = 4 / 4, 4 / 5
    assert scores["hierarchical_f1"] == pytest.approx(2 * precision * recall / (precision + recall))


def test_no_value_is_a_class_that_is_scored():
    scores = score_chains(
        named([("Tops", None, "Vest"), VEST]), named([("Tops", "", "Vest")] * 2), SCHEMA
    )
    assert scores["attribute_accuracy"]["colour"] == 0.5


def test_wilson_interval():
    assert wilson_interval(0.5, 100) == pytest.approx([0.4038, 0.5962], abs=1e-4)


def test_the_evaluate_metric_gives_the_same_scores_offline():
    scores = ChainMetric(SCHEMA).compute(
        predictions=PREDICTIONS, references=REFERENCES, training_chains=[VEST, BOOT]
    )
    assert scores == score_chains(named(PREDICTIONS), named(REFERENCES), SCHEMA, {VEST, BOOT})


def test_the_evaluate_metric_takes_several_accepted_values():
    metric = ChainMetric(PATHS)
    metric.add_batch(predictions=[["Men"], ["Men"]], references=[[["Women", "Men"]], [["Women"]]])
    assert metric.compute()["chain_accuracy"] == 0.5
