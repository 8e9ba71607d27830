import math
import random

from mm_attr.attributes.decoding.marginals import Estimate
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.trust.calibration import Calibration
from mm_attr.attributes.trust.curves import Curve, Outcome
from mm_attr.attributes.trust.policy import Policy
from mm_attr.metrics.trust import calibration_error


def overconfident(count, seed):
    """Cells whose raw odds are the square of their true odds."""
    generator = random.Random(seed)
    chances = [generator.betavariate(5, 1) for _ in range(count)]
    return [(p**2 / (p**2 + (1 - p) ** 2), generator.random() < p) for p in chances]


def fitted(cells):
    return Curve.fit([Outcome([cell]) for cell in cells])


def thresholds(precision=0.95, **curves):
    calibration = Calibration({"both": curves}, 1, {})
    return [calibration.threshold("both", name, precision) for name in curves]


def test_calibration_mends_overconfidence_and_reaches_its_precision_on_new_cells():
    curve, new = fitted(overconfident(4000, 0)), overconfident(8000, 1)
    scaled = [(curve.scale(raw), right) for raw, right in new]
    assert calibration_error(scaled) < 0.02 < 0.06 < calibration_error(new)
    (threshold,) = thresholds(colour=curve)
    written = [right for confidence, right in scaled if confidence >= threshold]
    assert 0.94 < sum(written) / len(written) < 0.97


def test_an_easy_attribute_still_needs_eighty_percent_and_few_labels_prove_nothing():
    assert thresholds(colour=fitted([(0.99, True)] * 500)) == [0.8]
    assert thresholds(colour=fitted([(0.99, True)] * 12)) == [math.inf]


def test_an_easy_attribute_vouches_for_neither_a_poor_one_nor_one_with_few_labels():
    easy, few = fitted([(0.99, True)] * 5000), fitted([(0.99, True)] * 5)
    poor = fitted([(0.9, row % 7 > 0) for row in range(200)])
    assert thresholds(easy=easy, poor=poor, few=few) == [0.8, math.inf, math.inf]


def test_a_path_backs_off_to_the_deepest_sure_ancestor():
    calibration = Calibration({"both": {"path": fitted([(0.99, True)] * 500)}}, 1, {})
    choices = [("A > B > C", 0.5), ("A > B", 0.9), ("A", 0.99)]
    prediction = Prediction({"path": "A > B > C"}, estimates={"path": Estimate(choices, [])})
    assert Policy(calibration, 0.95).decide(prediction).sure == {"path": ("A > B", 0.9)}
    assert Policy(calibration, 0).decide(prediction).sure == {"path": ("A > B > C", 0.5)}
