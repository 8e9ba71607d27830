"""Publishing a saved model of either kind."""

from typing import Any

from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.hub.loading import loading
from mm_attr.search.modeling.model import MODEL_TYPE, SearchModel


def push(model: str, repo: str, *, private: bool) -> str:
    """Upload the model, and return the address of the commit."""
    with loading(model, "Give the folder that training wrote.") as config:
        kind: Any = SearchModel if config.get("model_type") == MODEL_TYPE else AttributePredictor
    return kind.from_pretrained(model).push_to_hub(repo, private=private).commit_url
