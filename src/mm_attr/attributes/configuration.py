"""The settings of every head. The defaults are the network of Arslan et al. 2019."""

from dataclasses import fields
from typing import Any

from transformers import PreTrainedConfig

from mm_attr.encoders.backbone import IMAGENET_MEAN, IMAGENET_STD, BackboneConfig
from mm_attr.errors import InputError
from mm_attr.hub.loading import FORMAT_VERSION, check_version
from mm_attr.schema.chain import BOS, EOS, Schema

INPUTS = ("both", "text", "image")


class AttributeConfig(PreTrainedConfig):
    """Configures the sequential model, and is the base of the baselines' configs.

    docs/models.md explains each field.
    """

    model_type = "mm_attr_sequential"

    chain: dict[str, Any] | None = None
    hierarchy: bool = True
    inputs: str = "both"

    hidden_size: int = 1024
    num_attention_heads: int = 8
    encoder_layers: int = 6
    decoder_layers: int = 8
    dropout: float = 0.1
    text_vocab_size: int = 32000

    backbone: str = "resnet50"
    finetune_backbone: bool = False
    image_mean: list[float] | tuple[float, ...] = IMAGENET_MEAN
    image_std: list[float] | tuple[float, ...] = IMAGENET_STD

    # Additions to the paper's network
    summaries: bool = False
    grid_shape: list[int] | tuple[int, ...] = (5, 5)
    ngram_vocab_size: int = 0
    readout_size: int = 0
    softmax_by_position: bool = False
    text_dropout: float = 0.0
    image_dropout: float = 0.0
    photo_loss_weight: float = 0.0

    # The members that score a step
    network: bool = True
    matcher: dict[str, Any] | None = None
    has_extractor: bool = False

    # Written by training
    familiar_products: int = 0
    catalogue: dict[str, Any] | None = None
    recipe: dict[str, Any] | None = None
    scores: dict[str, Any] | None = None
    calibration: dict[str, Any] | None = None
    format_version: int = FORMAT_VERSION

    is_encoder_decoder: bool = True
    use_cache: bool = True
    bos_token_id: int = BOS
    decoder_start_token_id: int = BOS
    eos_token_id: int = EOS
    pad_token_id: int = BOS  # never used, as chains have one length; Trainer wants the tokenizer's

    def __post_init__(self, **kwargs: Any) -> None:
        check_version(self.format_version)
        if self.inputs not in INPUTS:
            raise InputError(f"inputs is one of {', '.join(INPUTS)}, not {self.inputs!r}.")
        super().__post_init__(**kwargs)

    def require_network(self, wanted: str) -> None:
        if not self.network:
            raise InputError(
                f"{wanted} needs the network, which this model lacks. Train with --preset fast."
            )

    @property
    def schema(self) -> Schema:
        return Schema.from_dict(self.chain or {})

    @property
    def backbone_config(self) -> BackboneConfig:
        return BackboneConfig(**{f.name: getattr(self, f.name) for f in fields(BackboneConfig)})

    @property
    def vocab_size(self) -> int:
        """The number of label ids, under the name that `generate` reads."""
        return len(self.schema.labels)

    @property
    def uses_text(self) -> bool:
        return self.inputs != "image"

    @property
    def uses_image(self) -> bool:
        return self.inputs != "text"


class MultiClassConfig(AttributeConfig):
    """`classes` holds the distinct training chains, as label ids."""

    model_type = "mm_attr_multiclass"

    classes: list[list[int]] | None = None


class BinaryMultiLabelConfig(AttributeConfig):
    model_type = "mm_attr_binary"


class MultiTaskConfig(AttributeConfig):
    model_type = "mm_attr_multitask"


class AttentiveMultiTaskConfig(AttributeConfig):
    model_type = "mm_attr_attentive"


class SelfAttentiveMultiTaskConfig(AttributeConfig):
    model_type = "mm_attr_self_attentive"
