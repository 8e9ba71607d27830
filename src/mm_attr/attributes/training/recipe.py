"""The choices of a training run, and what the presets make of them."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import EarlyStoppingCallback, TrainingArguments

from mm_attr.attributes.configuration import INPUTS
from mm_attr.attributes.modeling.heads import HEADS
from mm_attr.attributes.training.presets import AUTO, FEW_SHOT, PRESETS, Preset
from mm_attr.encoders.hardware import half_precision
from mm_attr.encoders.processes import is_launched
from mm_attr.errors import InputError, check_choice

MIXED_PRECISIONS = ("no", "fp16", "bf16")
PAPER_BATCH_SIZE, PAPER_MAX_EPOCHS, PAPER_AMAZON_EPOCHS = 32, 100, 7
FAST_EPOCHS, FAST_EVALUATIONS = 10, 10
FAST_MIN_STEPS, FAST_MAX_EPOCHS = 400, 40
SHORT_RUN_STEPS = 1000
LINEAR_MEMBER_MAX_ROWS = 10_000
NETWORK_OPTIONS = (
    *("head", "backbone", "finetune_backbone", "epochs", "batch_size", "learning_rate"),
    *("mixed_precision", "report_to", "config", "arguments"),
)
MATCHER_OPTIONS = ("text_encoder", "photo_encoder")


@dataclass(frozen=True)
class Recipe:
    """What to train and how. None leaves a choice to the preset.

    Attributes:
        preset: `auto` picks the members from the catalogue. An option that only the network has
            makes it `fast`, and so does a launch in several processes.
        backbone: Any timm model, or `local-dir:FOLDER`.
        hierarchy: Whether decoding enforces the nestings.
        nest: Lists of attributes from coarse to fine, in place of the inferred nestings.
        batch_size: Rows a step on each process.
        mixed_precision: `no`, `fp16` or `bf16`. By default accelerate's setting, else the best
            that the GPU or the CPU computes natively.
        report_to: Trainer's loggers, such as `tensorboard`.
        config: Fields of `AttributeConfig` to override.
        arguments: Fields of `TrainingArguments` to override.
        text_encoder: For the matcher, a sentence encoder on the Hub or in a folder.
        photo_encoder: For the matcher, a SigLIP or DINOv2 model on the Hub or in a folder.
    """

    preset: str = AUTO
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
    text_encoder: str | None = None
    photo_encoder: str | None = None

    def __post_init__(self) -> None:
        check_choice("preset", self.preset, [AUTO, FEW_SHOT, *PRESETS])
        check_choice("head", self.head, HEADS)
        check_choice("inputs", self.inputs, INPUTS)
        check_choice("mixed_precision", self.mixed_precision or "no", MIXED_PRECISIONS)
        for name in ("epochs", "batch_size", "learning_rate"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"--{name.replace('_', '-')} must be above zero.")
        if strange := self.config.keys() - HEADS[self.head].config_class.__dataclass_fields__:
            raise InputError(f"The config has no field {', '.join(sorted(strange))}.")
        network, matcher = map(self._first_given, (NETWORK_OPTIONS, MATCHER_OPTIONS))
        if network and self.preset == FEW_SHOT:
            raise InputError(
                f"--preset few-shot builds no network, so it has no use for {network}."
            )
        if matcher:
            self.require_matcher(matcher)

    def _first_given(self, names: Sequence[str]) -> str | None:
        given = (
            n for n in names if getattr(self, n) and getattr(self, n) != getattr(Recipe, n, None)
        )
        return next((f"--{name.replace('_', '-')}" for name in given), None)

    def _network_cause(self) -> str | None:
        if self.preset != AUTO:
            return None if self.preset == FEW_SHOT else f"--preset {self.preset}"
        launch = "A launch in several processes" if is_launched() else None
        return self._first_given(NETWORK_OPTIONS) or launch

    @property
    def builds_network(self) -> bool:
        """Whether the model is the network with no matcher, whatever the catalogue."""
        return bool(self._network_cause())

    def require_matcher(self, option: str) -> None:
        if cause := self._network_cause():
            raise InputError(
                f"{cause} builds the network alone, which has no use for {option}. Leave one out."
            )

    @property
    def defaults(self) -> Preset:
        return PRESETS.get(self.preset, PRESETS["fast"])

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
            # Python's own default would run a script with no `__main__` guard again in each worker.
            "dataloader_multiprocessing_context": "fork" if on_gpu and os.name == "posix" else None,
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
        if precision == "fp16" and not torch.cuda.is_available():
            raise InputError("fp16 needs a GPU. Use --mixed-precision bf16 or no.")
        return precision or half_precision() or "no"
