"""What all six heads share: encoding, the loss, constrained generation, loading and pushing."""

import os
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import GenerationMixin, LogitsProcessorList, PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from mm_attr.attributes.configuration import AttributeConfig
from mm_attr.attributes.decoding.constraints import ChainConstraints, ChainLogitsProcessor
from mm_attr.attributes.modeling.encoder import ImageEncoder, Memory, MultimodalEncoder
from mm_attr.attributes.modeling.extractor.model import EXTRACTOR_FOLDER, SpanExtractor
from mm_attr.attributes.modeling.matcher.member import MATCHER_INPUTS
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.errors import InputError
from mm_attr.hub.folders import apply_umask
from mm_attr.hub.loading import BUILDING, hub_options
from mm_attr.hub.publish import publish_folder, write_model_folder
from mm_attr.schema.chain import BOS, UNKNOWN, Schema

ENCODER_INPUTS = (
    *("input_ids", "attention_mask", "ngram_ids", "ngram_weights"),
    *("pixel_values", "image_features", "image_mask", *MATCHER_INPUTS),
)


@dataclass
class DecodingCache:
    """What a head keeps between the steps of `generate`, with the batch first in each tensor."""

    is_compileable: ClassVar = False

    states: dict[str, Tensor] = field(default_factory=dict)
    steps: int = 0

    def reorder_cache(self, beam_idx: Tensor) -> None:
        self.states = {name: state[beam_idx] for name, state in self.states.items()}


@dataclass
class AttributeOutput(ModelOutput):
    """`logits` is `[batch, steps, labels]`.

    `cross_attentions` holds `[batch, heads, steps, cells]` weights for each input that the head
    attends to, the photo first. GRUs have no self-attention, so `decoder_attentions` is empty.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    cache: DecodingCache | None = None
    decoder_attentions: tuple[Tensor, ...] | None = None
    cross_attentions: tuple[Tensor, ...] | None = None


class AttributeModel(PreTrainedModel, GenerationMixin):
    """The base of the six heads. A head implements `decode`."""

    config_class: ClassVar[type[AttributeConfig]] = AttributeConfig
    main_input_name = "input_ids"
    accepts_loss_kwargs = False
    head_name: ClassVar[str]
    supports_paths: ClassVar = True

    def __init__(self, config: AttributeConfig) -> None:
        super().__init__(config)
        self.schema = config.schema
        self.check_path(self.schema.path_name)
        self.encoder = MultimodalEncoder(config)
        self.extractor: SpanExtractor | None = None
        self.photo_probe = None
        if config.photo_loss_weight and config.inputs == "both":
            self.photo_probe = nn.Linear(config.hidden_size, config.vocab_size)

    @classmethod
    def check_path(cls, path_name: str | None) -> None:
        if path_name and not cls.supports_paths:
            raise InputError(
                f"The {cls.head_name} head needs fixed attributes, and {path_name!r} holds "
                "category paths. Use the sequential or the multiclass head."
            )

    @property
    def whole_schema(self) -> Schema:
        """The chain's attributes, and those that are only copied."""
        return self.extractor.config.joined(self.schema) if self.extractor else self.schema

    def set_extractor(self, extractor: SpanExtractor) -> None:
        self.extractor, self.config.has_extractor = extractor.to(self.device), True

    @cached_property
    def constraints(self) -> ChainConstraints:
        # Built on first use: tensors made in __init__ stay on the meta device after loading.
        with torch.inference_mode(False):  # training may read them later
            return ChainConstraints(self.schema, self.config.hierarchy)

    def decode(
        self, memory: Memory, decoder_input_ids: Tensor, cache: DecodingCache
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Return logits for the label after each input, and attention weights. Updates `cache`."""
        raise NotImplementedError

    def chain_loss(self, logits: Tensor, labels: Tensor, cache: DecodingCache) -> Tensor:
        """The negative log-likelihood of equation 1, averaged over the labels that are known."""
        return _label_loss(logits, labels)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        ngram_ids: Tensor | None = None,
        ngram_weights: Tensor | None = None,
        pixel_values: Tensor | None = None,
        image_features: Tensor | None = None,
        image_mask: Tensor | None = None,
        labels: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        encoder_outputs: Memory | None = None,
        cache: DecodingCache | None = None,
        use_cache: bool = False,
        output_attentions: bool | None = None,
        **others: Any,
    ) -> AttributeOutput:
        """Score chains. `labels` is `[batch, positions + 1]`, with -100 for a blank."""
        if output_attentions:
            self.config.require_network("Attention")
        memory = encoder_outputs or self.encoder(
            input_ids,
            attention_mask=attention_mask,
            ngram_ids=ngram_ids,
            ngram_weights=ngram_weights,
            pixel_values=pixel_values,
            image_features=image_features,
            image_mask=image_mask,
            **{name: others.get(name) for name in MATCHER_INPUTS},
        )
        if decoder_input_ids is None:
            decoder_input_ids = self._teacher_inputs(labels, memory.summary)
        cache = cache or DecodingCache()
        logits, attentions = self.decode(memory, decoder_input_ids, cache)
        logits = logits.float()
        steps = torch.arange(decoder_input_ids.shape[1], device=logits.device) + cache.steps
        cache.steps += len(steps)
        if self.config.softmax_by_position or self.head_name != "sequential":
            logits = self._keep_own_position(logits, steps)
        loss = None if labels is None else self.chain_loss(logits, labels, cache)
        if self.training and self.photo_probe and labels is not None:
            loss = loss + self.config.photo_loss_weight * self._photo_loss(memory, labels, steps)
        return AttributeOutput(
            loss=loss,
            logits=logits,
            cache=cache if use_cache else None,
            decoder_attentions=() if output_attentions else None,
            cross_attentions=attentions if output_attentions else None,
        )

    def _keep_own_position(self, logits: Tensor, steps: Tensor) -> Tensor:
        elsewhere = self.constraints.position_of.to(logits.device) != steps[:, None]
        return logits.masked_fill(elsewhere, torch.finfo(logits.dtype).min)

    def _photo_loss(self, memory: Memory, labels: Tensor, steps: Tensor) -> Tensor:
        """Ask the photo alone for each label. The title is easier, and would starve its tower."""
        assert self.photo_probe
        logits = self.photo_probe(memory.summary[:, None, -self.config.hidden_size :]).float()
        labels = labels.masked_fill(~memory["image_mask"][:, :1], UNKNOWN)
        return _label_loss(self._keep_own_position(logits, steps), labels)

    def _teacher_inputs(self, labels: Tensor | None, summary: Tensor) -> Tensor:
        """BOS, then the labels. A blank is fed as its position's no-value label."""
        blanks = self.constraints.no_value_ids.to(summary.device).expand(len(summary), -1)
        given = blanks if labels is None else labels[:, :-1]
        return functional.pad(given.where(given != UNKNOWN, blanks), (1, 0), value=BOS)

    @torch.no_grad()
    def generate(
        self,
        inputs: Tensor | None = None,
        *,
        known: Tensor | None = None,
        encoder_outputs: Memory | None = None,
        logits_processor: LogitsProcessorList | None = None,
        **kwargs: Any,
    ) -> Any:
        """Generate legal chains, with the usual options of transformers' `generate`.

        `known` comes from `AttributeProcessor.encode_known`, and fixes labels anywhere in a chain.
        """
        given = {"input_ids": inputs} | {n: kwargs.pop(n) for n in ENCODER_INPUTS if n in kwargs}
        memory = encoder_outputs or self.encoder(**given)
        if known is not None:
            known = known.to(self.device)
            if self.constraints.contradicted(known).any():
                raise InputError("Some known values contradict each other. Leave those free.")
        constraint = ChainLogitsProcessor(self.constraints, known)
        return super().generate(
            # Only its length is read. Without it, generate assumes a batch of one.
            torch.zeros(len(memory.summary), 1, dtype=torch.long, device=self.device),
            encoder_outputs=Memory(**memory),  # a copy, as beam search expands it in place
            logits_processor=LogitsProcessorList([constraint, *(logits_processor or [])]),
            **kwargs,
        )

    def post_init(self) -> None:
        super().post_init()
        self.generation_config.max_length = len(self.schema.positions) + 2

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.GRU):
            bound = module.hidden_size**-0.5
            for weight in module.parameters():
                init.uniform_(weight, -bound, bound)
        elif isinstance(module, nn.Linear):
            bound = module.in_features**-0.5
            init.uniform_(module.weight, -bound, bound)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=0.3)
        elif isinstance(module, ImageEncoder) and module.summary:
            init.zeros_(module.feature_mean)
            init.ones_(module.feature_std)
        else:
            super()._init_weights(module)

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        """Load a saved model, and refuse one of another head rather than guess its weights."""
        saved, _ = cls.config_class.get_config_dict(name, **hub_options(kwargs))
        if saved.get("model_type") != cls.config_class.model_type:
            raise InputError(
                f"{name} does not hold a {cls.head_name} model. "
                "AutoModel.from_pretrained loads any head."
            )
        with BUILDING:
            loaded = super().from_pretrained(name, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        if model.encoder.image:
            model.encoder.image.backbone.freeze()  # loading makes every weight trainable
        if model.config.has_extractor:
            options = hub_options(kwargs)
            inside = PurePosixPath(options.get("subfolder") or "", EXTRACTOR_FOLDER).as_posix()
            extractor = SpanExtractor.from_pretrained(name, **options | {"subfolder": inside})
            model.set_extractor(extractor)
        return loaded

    def save_pretrained(self, save_directory: str | os.PathLike[str], **options: Any) -> None:
        frozen = ("encoder.matcher.text.", "encoder.matcher.photo.")
        if self.encoder.matcher or self.extractor:
            options["state_dict"] = {
                # The matcher's encoders hold bfloat16 values, whatever they compute in.
                name: x.bfloat16() if name.startswith(frozen) and x.is_floating_point() else x
                for name, x in (options.get("state_dict") or self.state_dict()).items()
                if not name.startswith("extractor.")
            }
        if self.extractor:
            self.extractor.save_pretrained(Path(save_directory, EXTRACTOR_FOLDER))
        super().save_pretrained(save_directory, **options)
        apply_umask(Path(save_directory))

    def push_to_hub(
        self, repo_id: str, processor: AttributeProcessor | None = None, **options: Any
    ) -> Any:
        """Upload the model, its processor and its card in one commit, privately by default."""
        if processor is None and not self.name_or_path:
            raise InputError("This model was not loaded from a folder: pass processor= as well.")
        processor = processor or AttributeProcessor.from_pretrained(self.name_or_path)
        return publish_folder(partial(write_model_folder, self, processor), repo_id, **options)


def _label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    total = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="sum")
    return total / (labels != UNKNOWN).sum().clamp(min=1)
