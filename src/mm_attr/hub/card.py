"""The README of a saved model."""

from typing import Any

from huggingface_hub import ModelCardData

from mm_attr.metrics.retrieval import describe_retrieval
from mm_attr.metrics.tables import describe_scores, markdown_table

INPUT_NAMES = {"both": "text and photo", "text": "text", "image": "photo"}

USAGE = """```python
from mm_attr import AttributePredictor

predictor = AttributePredictor.from_pretrained({name!r})
predictor.predict(title="Slim fit navy shirt", image="shirt.jpg")
```"""


def search_card(config: dict[str, Any], name: str) -> str:
    metadata = ModelCardData(tags=["mm_attr", "cross-modal-search"])
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        "# Product search model",
        f"An `mm_attr` model for searching between photos and words ({config['method']}).",
        f"```sh\nmm-attr search index products.csv --model {name} --out index\n```",
        "## Validation scores",
        describe_retrieval(config["scores"]) if config["scores"] else "None were measured.",
        "Its vocabularies contain words and word pairs from its training catalogue's text.",
    ]
    return "\n\n".join(sections) + "\n"


def model_card(model: Any, name: str = "my-model") -> str:
    """Describe a model from its config alone, so that the card holds no product."""
    config = model.config
    metadata = ModelCardData(
        library_name="transformers", tags=["mm_attr", "product-attributes"], metrics=["accuracy"]
    )
    schema = model.whole_schema
    attributes = markdown_table(
        ["Attribute", "Values"],
        [
            [a.name, "Copied from the text" if a.is_open else len(a.values)]
            for a in schema.attributes
        ],
    )
    scores = [
        f"### {split.capitalize()}\n\n{describe_scores(measured)}"
        for split, measured in (config.scores or {}).items()
    ]
    if config.recipe and config.recipe.get("folds"):
        scores.append("These scores come from cross-validation. This model trained on every row.")
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        "# Product attribute model",
        f"A {model.head_name} `mm_attr` model. It predicts these attributes from a product's "
        f"{INPUT_NAMES[config.inputs]}.",
        attributes,
        "## Use",
        USAGE.format(name=name),
        "## Scores",
        *(scores or ["None were measured."]),
    ]
    if config.recipe:
        sections += ["## Training", markdown_table(["Setting", "Value"], config.recipe.items())]
    sections += [
        "## Limits",
        "Unless it copies them, the model writes only the values that it was trained with. Its "
        "scores hold for products like those. Its vocabularies contain words from its "
        "catalogue's text.",
    ]
    if config.familiar_products:
        sections.append("It holds vectors made from its training products, but no text or photo.")
    if model.extractor:
        sections.append("Its extractor holds the values that it learnt, and hashes of words.")
    if config.matcher:
        sections.append(
            "It holds the labels of its training products, and vectors made from their text and "
            "photos, but no text or photo. Its pretrained encoders keep their own licences."
        )
    return "\n\n".join(sections) + "\n"
