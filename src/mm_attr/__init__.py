"""Learn a catalogue's product attributes from titles and photos, and fill its blanks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mm_attr.api import *  # noqa: F403

__version__ = "0.1.0"
__all__ = [  # noqa: F405
    "AttentiveMultiTaskForAttributes",
    "AttributeCollator",
    "AttributeConfig",
    "AttributePipeline",
    "AttributePredictor",
    "AttributeProcessor",
    "AttributeTokenizer",
    "AttributeTrainer",
    "BinaryMultiLabelForAttributes",
    "ChainMetric",
    "InputError",
    "Layout",
    "MultiClassForAttributes",
    "MultiTaskForAttributes",
    "MultimodalSequentialForAttributes",
    "Recipe",
    "ReviewSession",
    "Schema",
    "SelfAttentiveMultiTaskForAttributes",
    "SpanExtractor",
    "audit",
    "evaluate",
    "evaluate_search",
    "export_onnx",
    "fill",
    "index_catalogue",
    "load_amazon",
    "load_catalogue",
    "load_extraction",
    "load_kaggle",
    "load_rakuten",
    "train",
    "train_search",
]


def __getattr__(name: str) -> Any:
    # torch and transformers take seconds to import, so they wait for the first public name.
    if name in __all__:
        return getattr(import_module("mm_attr.api"), name)
    raise AttributeError(f"module 'mm_attr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
