"""The choices of a training run, and what the two presets make of them."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import EarlyStoppingCallback, TrainingArguments

from mm_attr.errors import InputError
from mm_attr.models.configuration import INPUTS
from mm_attr.models.heads import HEADS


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
        backbone="mobilenetv3_large_100.ra_in1k",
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
MIXED_PRECISIONS = ("no", "fp16", "bf16")
PAPER_BATCH_SIZE, PAPER_MAX_EPOCHS, PAPER_AMAZON_EPOCHS = 32, 100, 7
FAST_EPOCHS, FAST_EVALUATIONS = 10, 10
FAST_MIN_STEPS, FAST_MAX_EPOCHS = 400, 40
SHORT_RUN_STEPS = 1000
LINEAR_MEMBER_MAX_ROWS = 10_000


@dataclass(frozen=True)
class Recipe:
    """What to train and how. None leaves a choice to the preset.

    Attributes:
        backbone: Any timm model, or `local-dir:FOLDER`.
        hierarchy: Whether decoding enforces the nestings.
        nest: Lists of attributes from coarse to fine, in place of the inferred nestings.
        batch_size: Rows a step on each process.
        mixed_precision: `no`, `fp16` or `bf16`. By default accelerate's setting, else the best
            that the GPU or the CPU computes natively.
        report_to: Trainer's loggers, such as `tensorboard`.
        config: Fields of `AttributeConfig` to override.
        arguments: Fields of `TrainingArguments` to override.
    """

    preset: str = "fast"
    head: str = "sequential"
    inputs: str = "both"
    backbone: str | None = None
    finetune_backbone: bool = False
    hierarchy: bool = True
    nest: Sequence[Sequence[str]] = ()
    seed: int = 0
    epochs: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    mixed_precision: str | None = None
    report_to: Sequence[str] = ()
    config: Mapping[str, Any] = field(default_factory=dict)
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        choices: dict[str, Collection[str]] = {"preset": PRESETS, "head": HEADS, "inputs": INPUTS}
        if self.mixed_precision:
            choices["mixed_precision"] = MIXED_PRECISIONS
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{_flag(name)} is one of {', '.join(allowed)}, not {value!r}.")
        for name in ("epochs", "batch_size", "learning_rate"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{_flag(name)} must be above zero.")
        if strange := self.config.keys() - HEADS[self.head].config_class.__dataclass_fields__:
            raise InputError(f"The config has no field {', '.join(sorted(strange))}.")

    @property
    def defaults(self) -> Preset:
        return PRESETS[self.preset]

    @property
    def augments(self) -> bool:
        return self.preset == "paper"

    @property
    def caches_features(self) -> bool:
        return not self.augments and not self.finetune_backbone

    def adds_linear_member(self, rows: int) -> bool:
        reads_text = self.head == "sequential" and self.inputs != "image"
        return self.defaults.linear_member and reads_text and rows <= LINEAR_MEMBER_MAX_ROWS

    def stops_early(self, corpus: str | None) -> bool:
        return not (self.preset == "paper" and corpus == "amazon")

    def callbacks(self, arguments: TrainingArguments) -> list[EarlyStoppingCallback]:
        stopping = EarlyStoppingCallback(self.defaults.patience)
        return [stopping] if arguments.load_best_model_at_end else []

    def training_arguments(
        self, folder: Path, rows: int, processes: int, *, validates: bool, corpus: str | None = None
    ) -> TrainingArguments:
        schedule = self._schedule(rows, processes, validates, corpus)
        precision = self._precision()
        on_gpu = torch.cuda.is_available()
        settings = {
            "output_dir": str(folder),
            "seed": self.seed,
            "per_device_eval_batch_size": 256 if self.caches_features else PAPER_BATCH_SIZE,
            "eval_strategy": schedule["save_strategy"] if validates else "no",
            "logging_strategy": schedule["save_strategy"],
            "load_best_model_at_end": validates and self.stops_early(corpus),
            "greater_is_better": True,
            "save_total_limit": 2,
            "restore_callback_states_from_checkpoint": True,
            "bf16": precision == "bf16",
            "fp16": precision == "fp16",
            "use_cpu": not on_gpu,
            "dataloader_num_workers": min(8, (os.cpu_count() or 1) // processes) if on_gpu else 0,
            "dataloader_pin_memory": on_gpu,
            # A batch may hold no photo at all, and then a fine-tuned backbone has no gradient.
            "ddp_find_unused_parameters": True,
            "report_to": list(self.report_to) or "none",
            "disable_tqdm": False,
            **self.defaults.arguments,
            **schedule,
        }
        if self.learning_rate:
            settings["learning_rate"] = self.learning_rate
        if not validates:
            del settings["metric_for_best_model"]
        return TrainingArguments(**settings | dict(self.arguments))

    def _schedule(
        self, rows: int, processes: int, validates: bool, corpus: str | None
    ) -> dict[str, Any]:
        if self.preset == "paper":
            epochs = PAPER_MAX_EPOCHS if self.stops_early(corpus) else PAPER_AMAZON_EPOCHS
            return {
                "per_device_train_batch_size": self.batch_size
                or math.ceil(PAPER_BATCH_SIZE / processes),
                "num_train_epochs": self.epochs or epochs,
                "save_strategy": "epoch",
            }
        # A small catalogue gets small batches and more passes, so that it takes enough steps.
        batch_size = self.batch_size or math.ceil(min(128, max(32, rows // 128)) / processes)
        epoch_steps = math.ceil(rows / (batch_size * processes))
        passes = self.epochs or min(FAST_MAX_EPOCHS, max(FAST_EPOCHS, FAST_MIN_STEPS / epoch_steps))
        steps = math.ceil(passes * epoch_steps)
        # A short run with nothing to validate on needs only its last checkpoint.
        interval = math.ceil(
            steps / (FAST_EVALUATIONS if validates or steps > SHORT_RUN_STEPS else 1)
        )
        return {
            "per_device_train_batch_size": batch_size,
            "max_steps": interval * math.ceil(steps / interval),
            "save_strategy": "steps",
            **dict.fromkeys(("eval_steps", "save_steps", "logging_steps"), interval),
        }

    def _precision(self) -> str:
        precision = self.mixed_precision or os.environ.get("ACCELERATE_MIXED_PRECISION")
        if torch.cuda.is_available():
            return precision or ("bf16" if torch.cuda.is_bf16_supported(False) else "fp16")
        if precision == "fp16":
            raise InputError("fp16 needs a GPU. Use --mixed-precision bf16 or no.")
        cpu = torch.cpu.get_capabilities()
        return precision or ("bf16" if cpu.get("avx512_bf16") or cpu.get("amx_bf16") else "no")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
