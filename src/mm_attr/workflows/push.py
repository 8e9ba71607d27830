"""Publishing a saved model of either kind."""

from contextlib import suppress
from pathlib import Path

from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.search.modeling.model import MODEL_TYPE, SearchModel


def push(model: str, repo: str, *, private: bool) -> str:
    """Upload the model, and return the address of the commit."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if MODEL_TYPE.encode() in Path(model, "config.json").read_bytes():
            return SearchModel.from_pretrained(model).push_to_hub(repo, private=private).commit_url
    predictor = AttributePredictor.from_pretrained(model, device="cpu")
    return predictor.push_to_hub(repo, private=private).commit_url
