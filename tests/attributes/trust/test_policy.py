import random

from mm_attr.attributes.decoding.marginals import Estimate
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.trust.calibration import Calibration
from mm_attr.attributes.trust.curves import Curve, Outcome
from mm_attr.attributes.trust.policy import Policy, tally

CURVE = Curve.fit([Outcome([(0.99, n % 100 > 0)], support=n / 1000) for n in range(1000)])
CALIBRATION = Calibration({"both": {"colour": CURVE}}, 1, {})


def written(cells):
    """Takes each blank's confidence and familiarity."""
    estimates = [Estimate([("Red", chance)], [], familiarity=share) for chance, share in cells]
    predictions = [Prediction({}, estimates={"colour": each}) for each in estimates]
    policy = Policy(CALIBRATION, 0.95, tally(predictions))
    return [bool(policy.decide(prediction).sure) for prediction in predictions]


def test_a_doubtful_cell_is_written_among_sure_ones_and_not_among_its_like():
    assert all(written([(0.85, 0.9), *[(0.99, 0.9)] * 9]))
    assert written([*[(0.85, 0.9)] * 9, (0.99, 0.9)]) == [False] * 9 + [True]


def test_unfamiliar_blanks_are_left_once_they_are_too_many():
    generator = random.Random(0)
    usual = [(0.99, n / 200) for n in range(200)]
    strangers = [(0.99, generator.uniform(0.02, 0.15)) for _ in range(60)]
    assert sum(written(usual)) == 196
    found = written(usual + strangers)
    assert not any(found[200:])
    assert all(found[40:200])


def test_a_value_that_no_label_has_is_not_carried_by_the_others():
    def is_written(is_new):
        estimates = {"colour": Estimate([("Red", 0.9)], [], is_new=is_new)}
        return bool(Policy(CALIBRATION, 0.95).decide(Prediction({}, estimates=estimates)).sure)

    assert (is_written(False), is_written(True)) == (True, False)
