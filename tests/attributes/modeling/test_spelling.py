import pytest

from mm_attr.attributes.modeling.extractor.spelling import Habits
from mm_attr.attributes.modeling.extractor.words import spaced


@pytest.mark.parametrize(
    ("labels", "words", "written"),
    [
        (["250 ml", "100 ml", "30 ml"], "500ML", "500 ml"),
        (["250ml", "100ml", "30ml"], "500 ml", "500ml"),
        (["250 ml", "100 ml", "30 ml"], "1.5L", "1.5 L"),  # never converted
        (["ACME", "BOSCH", "DE LONGHI"], "Miele", "MIELE"),
        (["Acme", "Bosch", "De Longhi"], "MIELE", "Miele"),
        (["Acme", "Bosch", "De Longhi"], "McQueen", "McQueen"),
        (["Acme", "Bosch", "iRobot"], "IROBOT", "iRobot"),
        (["RED 5 mW", "BLUE 3 mW", "GREEN 1 mW"], "violet 9mW", "VIOLET 9 mW"),
        (["Acme"], "MIELE", "MIELE"),  # one label is no habit
    ],
)
def test_a_copy_takes_its_columns_habits(labels, words, written):
    known = {spaced(label): label for label in labels}
    assert Habits.learn(labels, []).write(words, known) == written


def test_a_column_that_spells_as_each_text_does_is_followed():
    labels = ["Women", "women", "WOMEN", "Men"]
    habits = Habits.learn(labels, list(zip(labels, labels, strict=True)))
    assert habits.write("men", {spaced("Men"): "Men"}) == "men"
