"""The sizes and the optimisers of the presets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mm_attr.encoders.backbone import SMALL_BACKBONE

AUTO, FEW_SHOT = "auto", "few-shot"


@dataclass(frozen=True)
class Preset:
    backbone: str
    text_pieces: int
    max_text_length: int
    linear_member: bool
    num_beams: int
    patience: int
    config: Mapping[str, Any]
    arguments: Mapping[str, Any]


# On validation rows, a second decoder layer, n-grams in the network, averaged weights and a tuned
# backbone add next to nothing to `fast`.
# Distilling three seeds adds half a point, for four trainings.
PRESETS = {
    "paper": Preset(
        backbone="resnet50.tv_in1k",
        text_pieces=32000,
        max_text_length=50,
        linear_member=False,
        num_beams=1,
        patience=3,
        config={},
        arguments={
            "learning_rate": 1024**-0.5 * 4000**-0.5,
            "lr_scheduler_type": "inverse_sqrt",
            "warmup_steps": 4000,
            "adam_beta2": 0.98,
            "adam_epsilon": 1e-9,
            "max_grad_norm": 0.0,
            "metric_for_best_model": "chain_accuracy",
        },
    ),
    "fast": Preset(
        backbone=SMALL_BACKBONE,
        text_pieces=8000,
        max_text_length=64,
        linear_member=True,
        num_beams=3,
        patience=4,
        config={
            "hidden_size": 256,
            "num_attention_heads": 4,
            "encoder_layers": 1,
            "decoder_layers": 1,
            "dropout": 0.2,
            "summaries": True,
            "readout_size": 512,
            "softmax_by_position": True,
            "text_dropout": 0.15,
            "image_dropout": 0.15,
            "photo_loss_weight": 0.3,
        },
        arguments={
            "learning_rate": 1.8e-3,
            "lr_scheduler_type": "linear",
            "warmup_steps": 0.1,
            "weight_decay": 0.1,
            "metric_for_best_model": "merit",
        },
    ),
}
