import math
from itertools import product

import pytest
import torch

from mm_attr.attributes.decoding.sets import likeliest_sets


@pytest.mark.parametrize("odds", [[2.0, -1.0, 0.5, -3.0], [-4.0, -2.0, -6.0, -5.0]])
def test_sets_have_the_chances_of_independent_members_of_which_there_is_at_least_one(odds):
    chances, expected = [1 / (1 + math.exp(-x)) for x in odds], {}
    for flags in product([False, True], repeat=4):
        text = "; ".join(value for value, flag in zip("ABCD", flags, strict=True) if flag)
        expected[text] = math.prod(p if f else 1 - p for p, f in zip(chances, flags, strict=True))
    empty = expected.pop("")
    (found,) = likeliest_sets("ABCD".replace("", " ").split(), torch.tensor([odds]), 3)
    best = sorted(expected, key=expected.get, reverse=True)[:3]
    assert found == [(text, pytest.approx(expected[text] / (1 - empty))) for text in best]
