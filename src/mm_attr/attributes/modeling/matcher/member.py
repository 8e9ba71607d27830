"""The matcher as a member of the sequential model, with the frozen encoders that it reads."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from mm_attr.attributes.modeling.label_scores import LabelScorer
from mm_attr.attributes.modeling.matcher.reading import Examples, Fitted, Reading, views
from mm_attr.attributes.modeling.matcher.scorer import SIGNALS, ValueScorer
from mm_attr.attributes.processing.processor import TEXT_PARTS
from mm_attr.encoders.pixels import zeros_where_absent
from mm_attr.encoders.sentences import SentenceNetwork
from mm_attr.encoders.towers import TOWERS
from mm_attr.encoders.towers.base import POOLED_BLOCKS, PhotoHalf
from mm_attr.encoders.weights import Tensors
from mm_attr.errors import InputError
from mm_attr.schema.chain import Schema


class Matcher(Fitted, LabelScorer):
    """Gives logits that can be used alone, or added to another member's.

    `chains` is `[labelled, positions]`: the labels of the products that it learnt from.
    """

    chains: Tensor

    def __init__(
        self, schema: Schema, ngrams: int, text: SentenceNetwork | None, photo: PhotoHalf | None
    ) -> None:
        super().__init__(schema)
        self.schema, self.ngrams, self.text, self.photo = schema, ngrams, text, photo
        names = ("look", "subject", "meaning", "wording")
        self.examples = nn.ModuleDict({name: Examples() for name in names})
        self.attributes = nn.ModuleList(ValueScorer(each, ngrams) for each in schema.attributes)

    @property
    def scorers(self) -> list[ValueScorer]:
        return cast(list[ValueScorer], list(self.attributes))

    def describe(self) -> dict[str, Any]:
        """Return what `from_description` needs, for the model's config."""
        tensors = {
            f"{path}.{name}": [list(tensor.shape), str(tensor.dtype).removeprefix("torch.")]
            for path, module in self.named_modules()
            if isinstance(module, Fitted)
            for name, tensor in module.named_buffers(recurse=False)
        }
        return {
            "ngrams": self.ngrams,
            "text": self.text and _settings(self.text.model),
            "photo": self.photo and _settings(self.photo.model),
            "family": self.photo and self.photo.family,
            "tensors": tensors,
        }

    @classmethod
    def from_description(cls, schema: Schema, saved: Mapping[str, Any]) -> "Matcher":
        """Build an empty one, for saved weights to be loaded into."""
        text, photo = (
            saved[name] and AutoModel.from_config(AutoConfig.for_model(**saved[name]))
            for name in ("text", "photo")
        )
        photo = photo and PhotoHalf(photo, TOWERS[saved["family"]])
        matcher = cls(schema, saved["ngrams"], text and SentenceNetwork(text), photo)
        for full_name, (shape, dtype) in saved["tensors"].items():
            path, _, name = full_name.rpartition(".")
            empty = torch.zeros(shape, dtype=getattr(torch, dtype))
            matcher.get_submodule(path).register_buffer(name, empty)
        return matcher

    def read(
        self,
        sentence_ids: Tensor | None = None,
        ngram_ids: Tensor | None = None,
        ngram_weights: Tensor | None = None,
        ngram_in_title: Tensor | None = None,
        pixel_values: Tensor | None = None,
        image_features: Tensor | None = None,
        image_mask: Tensor | None = None,
        **_: Any,
    ) -> Reading:
        """Run the frozen encoders on a processor's output."""
        given = [x for x in (sentence_ids, image_features, pixel_values) if x is not None]
        if not given:
            raise InputError("This model reads sentences: pass all of the processor's output.")
        nothing = torch.zeros(len(given[0]), 1, device=given[0].device)
        photos = nothing.expand(-1, self.photo.size if self.photo else POOLED_BLOCKS)
        present = nothing[:, 0] == 0 if image_mask is None else image_mask.bool()
        if self.photo and image_features is not None:
            photos = image_features.float() * present[:, None]
        elif self.photo and pixel_values is not None and present.any():
            found = self.photo(pixel_values[present]).half().float()  # as the cache rounds them
            photos = zeros_where_absent(found, present)
        if not self.text or sentence_ids is None:
            size = self.text.model.config.hidden_size if self.text else 1
            sentences = nothing[..., None].expand(-1, TEXT_PARTS, size)
            return Reading(photos, sentences, nothing.long(), nothing, nothing.bool())
        if ngram_ids is None or ngram_weights is None or ngram_in_title is None:
            raise InputError("This model also reads n-grams: pass all of the processor's output.")
        sentences = self.text(sentence_ids.flatten(0, 1)).unflatten(0, (-1, TEXT_PARTS))
        return Reading(photos, sentences, ngram_ids, ngram_weights, ngram_in_title)

    def shared_kernels(self, reading: Reading) -> Tensors:
        """How alike each product and each labelled one are, as `[batch, labelled]`."""
        alike = {name: self.examples[name](vectors) for name, vectors in views(reading).items()}
        photos = (alike["look"] + alike["subject"]) / 2
        texts = (alike["meaning"] + alike["wording"]) / 2
        kinds = reading.has_photo.float() + reading.has_text
        return {
            "photos": photos,
            "texts": texts,
            "both": (photos + texts + 2 * photos * texts) / 4 * (photos * texts > 0),
            "nearness": (photos + texts) / kinds.clamp(min=1)[:, None],
        }

    def forward(
        self, reading: Reading, rows: Tensor | None = None, ridges: list[Tensor] | None = None
    ) -> Tensors:
        """Return the matcher's fields of `Memory`.

        Leave-one-out passes the `rows` that each product may learn from, and each attribute's
        `ridges` as they would be without the others.
        """
        shared, evidence = self.shared_kernels(reading), reading.evidence
        rows = torch.ones_like(shared["both"]) if rows is None else rows
        alone, far = rows.new_zeros(len(reading), len(self.is_ending)), []
        for index, scorer in enumerate(self.scorers):
            named = scorer.names(reading)
            if ridges:
                fitted = ridges[index]
            else:
                kernels = scorer.kernels(shared, scorer.profile_views(named))
                fitted = torch.stack(kernels) @ scorer.duals
            signals = named | scorer.learnt(fitted, rows)
            alone[:, scorer.label_ids] = scorer(signals, evidence, rows)
            far.append(scorer.likeness(shared, rows) < scorer.least_likeness[evidence])
        return {
            "match_scores": self.with_descendants(alone),
            "match_rows": rows,
            "match_evidence": evidence,
            "match_is_far": torch.stack(far, dim=1),
        }

    def agreements(self, earlier: Tensor) -> Iterator[Tensor]:
        """For each attribute in `[batch, steps]` labels, yield which labelled products share it."""
        positions = self.schema.positions[: earlier.shape[1]]
        for name in dict.fromkeys(position.attribute.name for position in positions):
            steps = [i for i, position in enumerate(positions) if position.attribute.name == name]
            yield (earlier[:, None, steps] == self.chains[:, steps]).all(dim=2)

    def logits(self, memory: Mapping[str, Tensor], chain: Tensor, steps: int) -> Tensor:
        """Return `[batch, steps, labels]` for the last `steps` of `chain`, which starts at BOS."""
        logits = self.step_scores(memory["match_scores"], chain[:, -steps:])
        first = chain.shape[1] - steps
        for step, position in enumerate(self.schema.positions[first : first + steps], first):
            if step and not position.attribute.is_path:
                scorer = self.scorers[self.schema.names.index(position.attribute.name)]
                lift = scorer.earlier(memory["match_rows"], self.agreements(chain[:, 1 : step + 1]))
                weight = scorer.weights[memory["match_evidence"], SIGNALS.index("earlier")]
                logits[:, step - first, scorer.label_ids] += weight[:, None] * lift
        return logits


def _settings(model: Any) -> dict[str, Any]:
    """A pretrained model's config, less the folder that it came from and its precision."""
    return {k: v for k, v in model.config.to_dict().items() if k not in ("_name_or_path", "dtype")}
