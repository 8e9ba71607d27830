"""Leaving alone the attributes that a product cannot have."""

from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.schema.chain import Schema
from mm_attr.schema.values import set_members

SURELY_NONE = 0.8


def leave_inapplicable(prediction: Prediction, schema: Schema) -> None:
    """Take out what its category does not have, and what labels for no value rule out."""
    estimates, found = prediction.estimates, []
    for scope in (each for each in schema.scopes if each.child in estimates):
        parent, is_path = scope.parent, scope.parent == schema.path_name
        if not scope.applies(schema.spellings(parent, prediction.values[parent]), is_path):
            found.append(scope.child)
        elif parent in estimates:
            members = set_members if parent in schema.sets else lambda text: [text]
            texts = [text for text, _ in estimates[parent].choices]
            fitting = [text for text in texts if scope.applies(members(text), is_path)]
            prediction.rests_on[scope.child] = parent, fitting
    found += [n for n, e in estimates.items() if not e.choices and e.no_value >= SURELY_NONE]
    for name in dict.fromkeys(found):
        prediction.inapplicable.append(name)
        prediction.values[name] = None
        del estimates[name]
