"""The six heads by name, their place in the Auto classes, and loading any of them."""

import os
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoProcessor, AutoTokenizer, PreTrainedConfig

from mm_attr.errors import InputError, first_line
from mm_attr.models import baselines
from mm_attr.models.base import AttributeModel
from mm_attr.models.sequential import MultimodalSequentialForAttributes
from mm_attr.processing.processor import AttributeProcessor
from mm_attr.processing.tokenizer import AttributeTokenizer

MODEL_FILES = (
    *("config.json", "generation_config.json", "processor_config.json", "tokenizer_config.json"),
    *AttributeTokenizer.vocab_files_names.values(),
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


def check_model_name(name: str, cure: str) -> None:
    """Refuse a mistyped folder here, before the Hub is asked for it."""
    if not Path(name).exists() and (name.count("/") != 1 or Path(name).parent.exists()):
        raise InputError(f"There is no model at {name}. {cure}")


def load_model(
    name: str | os.PathLike[str], **hub_options: Any
) -> tuple[AttributeModel, AttributeProcessor]:
    """Load a model of any head, and its processor, from a folder or the Hub."""
    name = os.fspath(name)
    cure = "Give the folder that `mm-attr train` wrote, or a Hub repository as OWNER/NAME."
    check_model_name(name, cure)
    local = Path(name).exists()
    if local and (absent := [file for file in MODEL_FILES if not Path(name, file).is_file()]):
        raise InputError(f"{name} is not an mm_attr model: it has no {absent[0]}. {cure}")
    try:
        saved, _ = PreTrainedConfig.get_config_dict(name, **hub_options)
        for head in HEADS.values():
            if head.config_class.model_type == saved.get("model_type"):
                model = head.from_pretrained(name, **hub_options)
                return model, AttributeProcessor.from_pretrained(name, **hub_options)
    except InputError:
        raise
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"Cannot load the model {name}: {first_line(error)}. {cure}") from error
    raise InputError(f"{name} is not an mm_attr model. {cure}")
