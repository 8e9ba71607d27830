"""The extractor as a model of its own."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, cached_file

from mm_attr.attributes.modeling.extractor import clues
from mm_attr.attributes.modeling.extractor import words as w
from mm_attr.attributes.modeling.extractor.context import ContextScorer, has_piece
from mm_attr.attributes.modeling.extractor.lexicon import Adjusted, Lexicon, Tables
from mm_attr.attributes.modeling.extractor.spelling import Habits
from mm_attr.hub.folders import apply_umask
from mm_attr.hub.loading import BUILDING, FORMAT_VERSION, check_version, hub_options
from mm_attr.schema.chain import Attribute, Schema, Scope

EXTRACTOR_FOLDER, TOKENIZER = "extractor", "tokenizer.json"
IMPOSSIBLE = -1e4
CONTEXT_SHARE = 0.5  # of a span's score. The two scorers err in different places.
NOTHING_PRIOR = (4.0, 1.0)  # the score of no span, and how it grows with the labels


@dataclass
class Column:
    """One attribute that is copied.

    Attributes:
        values: Those that its labels had.
        none_share: Of its labelled products whose text stated no value, those that have none.
        weight: How far the text is trusted, if the chain lists the attribute too.
    """

    name: str
    values: list[str]
    is_set: bool = False
    habits: Habits = field(default_factory=Habits)
    none_share: float = 0.0
    weight: float = 1.0


class ExtractorConfig(PreTrainedConfig):
    """docs/extractor.md explains each field."""

    model_type = "mm_attr_extractor"

    attributes: list[dict[str, Any]] | None = None
    order: list[str] | None = None
    scopes: list[dict[str, Any]] | None = None
    encoder: dict[str, Any] | None = None  # None leaves only the pieces' fixed vectors
    marks: list[int] | tuple[int, ...] = (0, 0)
    pieces: int = 1
    piece_size: int = 1
    width: int = 192
    longest: int = 8
    max_words: int = w.MAX_WORDS
    clues: int = 1
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        check_version(self.format_version)
        super().__post_init__(**kwargs)

    @property
    def columns(self) -> list[Column]:
        return [replace(Column(**a), habits=Habits(**a["habits"])) for a in self.attributes or ()]

    def describe(self, columns: Sequence[Column], schema: Schema) -> None:
        """Keep what `joined` needs to make `schema` again."""
        self.attributes, self.order = list(map(asdict, columns)), schema.names
        self.scopes = list(map(asdict, schema.scopes))

    def joined(self, chain: Schema) -> Schema:
        """Return every attribute, whether it is listed in `chain` or only copied."""
        copied = {c.name: Attribute(c.name, c.values, False, c.is_set, True) for c in self.columns}
        attributes = [chain[n] if n in chain.names else copied[n] for n in self.order or ()]
        return Schema(attributes, chain.nestings, [Scope(**each) for each in self.scopes or ()])


@dataclass
class SpanOutput(ModelOutput):
    """`spans` is `[texts, first word, length - 1, attributes]`, and `nothing` is its rival."""

    spans: Tensor
    nothing: Tensor = None  # type: ignore[assignment]


class SpanExtractor(PreTrainedModel):
    """Scores every short span of a text for every attribute, in one pass."""

    config_class = ExtractorConfig
    main_input_name = "words"
    tokenizer: Tokenizer

    def __init__(self, config: ExtractorConfig) -> None:
        super().__init__(config)
        count, size = len(config.attributes or ()), config.piece_size
        self.lexicon = Lexicon(count, config.clues, size, config.longest)
        self.nothing_weights = Adjusted(count, NOTHING_PRIOR)
        self.encoder = self.context = None
        if config.encoder:
            self.encoder = AutoModel.from_config(AutoConfig.for_model(**config.encoder))
            self.context = ContextScorer(count, size, config.width, config.longest)
        else:
            self.pieces = nn.Embedding(config.pieces, size)
        self.post_init()

    def get_input_embeddings(self) -> Any:
        return self.encoder.get_input_embeddings() if self.encoder else self.pieces

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, Adjusted):
            init.zeros_(module.shared)
            init.zeros_(module.own)
        else:
            super()._init_weights(module)

    @torch.no_grad()
    def word_vectors(self, words: Tensor) -> Tensor:
        present = has_piece(words)
        vectors = nn.functional.embedding_bag(
            (words[..., w.FIRST_PIECE :] * present).flatten(0, -2),
            self.get_input_embeddings().weight,
            mode="sum",
            per_sample_weights=present.flatten(0, -2).float(),
        )
        return nn.functional.normalize(vectors).unflatten(0, words.shape[:-1])

    def forward(
        self, words: Tensor, folds: Tensor | None = None, tables: Tables | None = None
    ) -> SpanOutput:
        """`words` is from `padded`. Training gives each text tables that its fold is not in."""
        counted = self.by_lexicon(words, folds, tables)
        if not self.context:
            return counted
        read = self.by_context(words)
        return SpanOutput(
            *map(torch.lerp, counted.to_tuple(), read.to_tuple(), [CONTEXT_SHARE] * 2, strict=True)
        )

    def by_lexicon(
        self, words: Tensor, folds: Tensor | None = None, tables: Tables | None = None
    ) -> SpanOutput:
        tables = tables or self.lexicon.tables
        folds = words.new_zeros(len(words)) if folds is None else folds
        with torch.autocast(words.device.type, enabled=False):
            spans = self.lexicon(words, self.word_vectors(words), folds, tables)
        base, growth = self.nothing_weights().T
        return self._output(words, spans, base + growth * tables.totals[folds].log1p())

    def by_context(self, words: Tensor) -> SpanOutput:
        assert self.context
        names = self.lexicon.name_meanings
        return self._output(words, *self.context(self.encoder, words, self.config.marks, names))

    def _output(self, words: Tensor, spans: Tensor, nothing: Tensor) -> SpanOutput:
        possible = clues.possible_spans(words, self.config.longest)[..., None]
        return SpanOutput(spans.float().masked_fill(~possible, IMPOSSIBLE), nothing.float())

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        with BUILDING:
            model = super().from_pretrained(name, *args, **kwargs | {"dtype": torch.float32})
        model.tokenizer = Tokenizer.from_file(cached_file(name, TOKENIZER, **hub_options(kwargs)))
        return model

    def save_pretrained(self, save_directory: str | os.PathLike[str], **options: Any) -> None:
        """The pretrained part, which is nearly all of it, takes half of the room."""
        weights = {
            name: x.bfloat16() if name.startswith(("encoder.", "pieces.")) else x
            for name, x in self.state_dict().items()
        }
        super().save_pretrained(save_directory, **options | {"state_dict": weights})
        self.tokenizer.save(os.path.join(save_directory, TOKENIZER))
        apply_umask(Path(save_directory))


AutoConfig.register(ExtractorConfig.model_type, ExtractorConfig)
AutoModel.register(ExtractorConfig, SpanExtractor)
