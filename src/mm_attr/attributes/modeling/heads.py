"""The six heads by name, their place in the Auto classes, and loading any of them."""

import os
from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoModel, AutoProcessor, AutoTokenizer

from mm_attr.attributes.modeling import baselines
from mm_attr.attributes.modeling.base import AttributeModel
from mm_attr.attributes.modeling.sequential import MultimodalSequentialForAttributes
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.attributes.processing.tokenizer import AttributeTokenizer
from mm_attr.errors import InputError
from mm_attr.hub.loading import loading

MODEL_FILES = (
    *("config.json", "generation_config.json", "processor_config.json", "tokenizer_config.json"),
    *(AttributeTokenizer.vocab_files_names[name] for name in ("vocab_file", "ngram_file")),
)
HEADS: dict[str, type[AttributeModel]] = {
    head.head_name: head
    for head in (
        baselines.MultiClassForAttributes,
        baselines.BinaryMultiLabelForAttributes,
        baselines.MultiTaskForAttributes,
        baselines.AttentiveMultiTaskForAttributes,
        baselines.SelfAttentiveMultiTaskForAttributes,
        MultimodalSequentialForAttributes,
    )
}

for _head in HEADS.values():
    AutoConfig.register(_head.config_class.model_type, _head.config_class)
    AutoModel.register(_head.config_class, _head)
    AutoTokenizer.register(_head.config_class, AttributeTokenizer)
    AutoProcessor.register(_head.config_class, AttributeProcessor)


def load_model(
    name: str | os.PathLike[str], **options: Any
) -> tuple[AttributeModel, AttributeProcessor]:
    """Load a model of any head, and its processor, from a folder or the Hub."""
    name, heads = os.fspath(name), {head.config_class.model_type: head for head in HEADS.values()}
    cure = "Give the folder that `mm-attr train` wrote, or a Hub repository as OWNER/NAME."
    with loading(name, cure, **options) as config:
        if not (head := heads.get(config.get("model_type", ""))):
            raise InputError(f"{name} is not an mm_attr model. {cure}")
        if Path(name).exists() and (
            absent := [f for f in MODEL_FILES if not Path(name, f).exists()]
        ):
            raise InputError(f"{name} is not an mm_attr model: it has no {absent[0]}. {cure}")
        model = head.from_pretrained(name, **options)
        return model, AttributeProcessor.from_pretrained(name, **options)
