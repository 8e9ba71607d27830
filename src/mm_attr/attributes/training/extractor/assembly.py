"""Building an untrained extractor around a pretrained encoder."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from mm_attr.attributes.modeling.extractor import words as w
from mm_attr.attributes.modeling.extractor.measures import measures_named
from mm_attr.attributes.modeling.extractor.model import Column, ExtractorConfig, SpanExtractor
from mm_attr.attributes.training.extractor.examples import Example
from mm_attr.encoders.grams import words_in
from mm_attr.hub.loading import BUILDING

MIN_LONGEST, MAX_LONGEST = 6, 16
MIN_REACH, LABELS_TO_SHOW_REACH = 64, 30


@torch.no_grad()
def assemble_extractor(
    columns: Sequence[Column],
    examples: Sequence[Example],
    pretrained: Any,
    reader: w.WordReader,
    with_context: bool,
) -> SpanExtractor:
    names, vectors = [each.name for each in columns], pretrained.get_input_embeddings().weight
    # A tokenizer that adds no marks of its own gets its padding.
    marks = reader.tokenizer.encode("").ids or [0]
    lengths = [mark.end - mark.start for example in examples for mark in example.marks]
    encoder = pretrained.config.to_diff_dict() if with_context else None
    config = ExtractorConfig(
        attributes=list(map(asdict, columns)),
        encoder=encoder
        and {k: v for k, v in encoder.items() if k not in ("dtype", "_name_or_path")},
        marks=[marks[0], marks[-1]],
        pieces=len(vectors),
        piece_size=vectors.shape[1],
        longest=int(np.clip(np.quantile([0, *lengths], 0.995) + 1, MIN_LONGEST, MAX_LONGEST)),
        max_words=_reach(examples, len(names)),
    )
    with BUILDING:
        model = SpanExtractor(config)
    model.tokenizer = reader.tokenizer
    if model.encoder and model.context:
        model.encoder.load_state_dict(pretrained.state_dict())
        model.context.form.weight.zero_()
    else:
        model.pieces.weight.copy_(vectors)

    lexicon = model.lexicon
    lexicon.usual_meaning = torch.nn.functional.normalize(vectors.float()).mean(0).cpu()
    for index, name in enumerate(names):
        lexicon.measures[index] = measures_named(name)
        if len(words := reader.read(" ".join(words_in(name)))):
            meaning = lexicon.centred(model.word_vectors(torch.from_numpy(words))).sum(0)
            lexicon.name_meanings[index] = torch.nn.functional.normalize(meaning, dim=0)
            lexicon.name_keys[index] = int(reader.read(name)[-1, w.KEY])
    return model


def _reach(examples: Sequence[Example], attributes: int) -> int:
    """Descriptions take most of the time, so they are read only as far as labels lead."""
    ends: list[list[int]] = [[] for _ in range(attributes)]
    for example in examples:
        for (attribute, _), end in {mark[:2]: mark.end for mark in example.marks[::-1]}.items():
            ends[attribute].append(end)
    if min(map(len, ends)) < LABELS_TO_SHOW_REACH:
        return w.MAX_WORDS
    return min(w.MAX_WORDS, max(MIN_REACH, 2 * max(map(max, ends))))
