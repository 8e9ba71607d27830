"""A `transformers.Trainer` that judges a model by the chains it decodes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer, TrainingArguments

from mm_attr.attributes.modeling.base import AttributeModel
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.attributes.training.collator import REFERENCES, AttributeCollator
from mm_attr.metrics.chains import score_chains

# Pretrained weights need far smaller steps than the layers that start from nothing.
BACKBONE_RATE_SHARE = 0.05
LOSS_TIE_BREAK = 1e-7


class AttributeTrainer(Trainer):
    """Trains any head on datasets of products, as the loaders return them.

    Evaluation adds `chain_accuracy`, an accuracy for each attribute, and `merit`, which is the
    chain accuracy with ties broken by the loss. The full scores go into `config.scores`, for the
    model card, and stay there until the weights change.
    """

    def __init__(
        self,
        model: AttributeModel,
        args: TrainingArguments,
        *,
        processing_class: AttributeProcessor,
        data_collator: AttributeCollator | None = None,
        **kwargs: Any,
    ) -> None:
        model.config.require_network("AttributeTrainer")
        args.remove_unused_columns = False  # the collator reads columns that the model never sees
        args.label_names = ["labels"]
        args.hub_private_repo = args.hub_private_repo is not False
        super().__init__(
            model,
            args,
            processing_class=processing_class,
            data_collator=data_collator or AttributeCollator(processing_class, model.config.inputs),
            **kwargs,
        )
        self._decoded: list[tuple[Any, Any]] = []

    def train(self, *args: Any, **kwargs: Any) -> Any:
        result = super().train(*args, **kwargs)
        self.model.config.scores = None  # the best weights are back, and the scores are the last's
        return result

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *args: Any, **kw: Any) -> Any:
        config = self.model.config
        config.scores = config.calibration = None  # the weights are about to change
        tensors = {name: value for name, value in inputs.items() if name != REFERENCES}
        return super().compute_loss(model, tensors, *args, **kw)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        if is_new and self.model.encoder.image and self.model.config.finetune_backbone:
            pretrained = set(self.model.encoder.image.backbone.parameters())
            for group in list(optimizer.param_groups):
                slow = [weight for weight in group["params"] if weight in pretrained]
                group["params"] = [weight for weight in group["params"] if weight not in pretrained]
                rate = group["lr"] * BACKBONE_RATE_SHARE
                optimizer.add_param_group(group | {"params": slow, "lr": rate})
        return optimizer

    def _get_dataloader(self, *args: Any, is_training: bool = False, **kwargs: Any) -> Any:
        """Leave random crops out of evaluation."""
        collator: Any = self.data_collator  # type: ignore[has-type]
        if isinstance(collator, AttributeCollator) and not is_training:
            self.data_collator = replace(collator, augment=False)
        try:
            return super()._get_dataloader(*args, is_training=is_training, **kwargs)
        finally:
            self.data_collator = collator

    @torch.no_grad()
    def prediction_step(
        self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the loss, the generated chains and the labels."""
        inputs = self._prepare_inputs(inputs)
        references, labels = inputs.pop(REFERENCES), inputs.pop("labels")
        with self.accelerator.autocast():
            memory = self.model.encoder(**inputs)
            loss = self.model(encoder_outputs=memory, labels=labels).loss
            chains = self.model.generate(encoder_outputs=memory)
        pairs = list(zip(self.processing_class.batch_decode(chains), references, strict=True))
        # This also drops the rows that accelerate repeats to even out the last batch.
        self._decoded += self.accelerator.gather_for_metrics(pairs, use_gather_object=True)
        return loss, chains, labels

    def evaluation_loop(self, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> Any:
        self._decoded = []
        output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
        predictions, references = zip(*self._decoded, strict=True)
        scores = score_chains(predictions, references, self.model.schema)
        if metric_key_prefix == "eval":
            self.model.config.scores = {"validation": scores}
        loss = output.metrics[f"{metric_key_prefix}_loss"]
        metrics = {
            "rows": scores["rows"],
            "chain_accuracy": scores["chain_accuracy"],
            "merit": scores["chain_accuracy"] - LOSS_TIE_BREAK * loss,
            **{f"accuracy/{name}": share for name, share in scores["attribute_accuracy"].items()},
        }
        output.metrics.update({f"{metric_key_prefix}_{key}": x for key, x in metrics.items()})
        return output

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """With `args.push_to_hub`, each checkpoint goes up as a whole model too."""
        if self.args.hub_strategy != "end":
            self.push_to_hub(f"Training in progress, step {self.state.global_step}")

    def push_to_hub(self, commit_message: str | None = None, token: Any = None, **_: Any) -> Any:
        """Upload the model to `args.hub_model_id` as `model.push_to_hub` does, with no pickles."""
        if not self.is_world_process_zero():
            return None
        return self.model.push_to_hub(
            self.args.hub_model_id or Path(self.args.output_dir).absolute().name,
            self.processing_class,
            private=self.args.hub_private_repo,
            token=token or self.args.hub_token,
            commit_message=commit_message,
        )
