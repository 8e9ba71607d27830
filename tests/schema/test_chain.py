import pytest
from support import PATHS, SCHEMA

from mm_attr import Schema
from mm_attr.schema.chain import UNKNOWN


def test_one_word_under_two_attributes_is_two_labels():
    values = {"category": "Shoes", "colour": "Cream", "type": "Cream"}
    chain = SCHEMA.encode(values)
    assert chain[1] != chain[2]
    assert SCHEMA.decode(chain) == values


def test_one_word_under_two_parents_is_two_labels():
    men, women = (PATHS.encode({"path": f"{who} > Shoes"}) for who in ("Men", "Women"))
    assert men[1] != women[1]


@pytest.mark.parametrize("path", PATHS.attributes[0].values)
def test_a_path_may_end_at_any_node(path):
    assert PATHS.decode(PATHS.encode({"path": path})) == {"path": path}


def test_blank_and_unseen_values_have_no_label():
    assert SCHEMA.encode({"colour": None, "type": "Kimono"}) == [UNKNOWN] * 3


def test_consistency():
    assert SCHEMA.is_consistent({"category": "Tops", "type": "Vest"})
    assert SCHEMA.is_consistent({"category": None, "type": "Vest"})
    assert not SCHEMA.is_consistent({"category": "Shoes", "type": "Vest"})
    assert not PATHS.is_consistent({"path": "Women > Shoes > Boots"})


def test_a_schema_survives_saving():
    assert Schema.from_dict(SCHEMA.to_dict()) == SCHEMA
