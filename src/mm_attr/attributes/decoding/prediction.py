"""The result for one product."""

from dataclasses import dataclass, field
from typing import Any

from mm_attr.attributes.decoding.marginals import Estimate, Scored
from mm_attr.schema.values import Value

NO_TEXT, NO_PHOTO, NO_INPUT = "no text", "no photo", "nothing to predict from"
UNSEEN_VALUE, CONTRADICTION = "unseen value", "contradiction"
UNFAMILIAR = "unlike the training products"
UNLIKELY_VALUE = "unlikely value"


@dataclass
class Prediction:
    """Each attribute's value or None, and a message for each kind of problem.

    `estimates` covers the attributes that were not given. `evidence` says what they rest on:
    `both`, `text` or `image`. `novelty` grows with how foreign the text is to the tokenizer.
    `unvouched` gives, for an attribute that must not be written however sure, the reason.
    `inapplicable` names those that the product cannot have. `rests_on` gives, for one that applies
    only to some categories, the predicted attribute that says so and its choices for which it does.
    """

    values: dict[str, Value]
    problems: dict[str, str] = field(default_factory=dict)
    estimates: dict[str, Estimate] = field(default_factory=dict)
    evidence: str = "both"
    novelty: float = 0.0
    has_given: bool = False
    unvouched: dict[str, str] = field(default_factory=dict)
    inapplicable: list[str] = field(default_factory=list)
    rests_on: dict[str, tuple[str, list[str]]] = field(default_factory=dict)

    def to_saved(self) -> list[Any]:
        estimates = {name: list(vars(each).values()) for name, each in self.estimates.items()}
        return list((vars(self) | {"estimates": estimates}).values())

    @classmethod
    def from_saved(cls, saved: list[Any]) -> Prediction:
        prediction = cls(*saved)
        prediction.estimates = {name: Estimate(*each) for name, each in saved[2].items()}
        return prediction

    @property
    def confidences(self) -> dict[str, float]:
        """The chance that each predicted value is right."""
        return {name: e.choices[0][1] for name, e in self.estimates.items() if e.choices}

    @property
    def quotes(self) -> dict[str, str]:
        """For each copied value, the words that it came from."""
        return {name: e.quote for name, e in self.estimates.items() if e.quote}

    def options(self, name: str) -> Scored:
        """The predicted value and then its alternatives. A given value has none."""
        estimate = self.estimates.get(name)
        return [*estimate.choices[:1], *estimate.alternatives] if estimate else []

    @property
    def alternatives(self) -> dict[str, Scored]:
        return {name: estimate.alternatives for name, estimate in self.estimates.items()}
