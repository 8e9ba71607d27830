"""Learning a catalogue with the matcher alone."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from datasets import Dataset, concatenate_datasets
from PIL import Image
from torch.nn.utils.rnn import pad_sequence

from mm_attr.attributes.configuration import INPUTS, AttributeConfig
from mm_attr.attributes.decoding.marginals import read_beams
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.modeling.matcher.reading import Reading
from mm_attr.attributes.modeling.sequential import MultimodalSequentialForAttributes
from mm_attr.attributes.predicting.predictor import ALTERNATIVES, AttributePredictor
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.attributes.processing.tokenizer import AttributeTokenizer
from mm_attr.attributes.training.collator import AttributeCollator
from mm_attr.attributes.training.learner import settle_inputs
from mm_attr.attributes.training.matcher.fitting import BATCH_ROWS, Fitting, note_answers, survey
from mm_attr.attributes.training.matcher.pretrained import Pretrained, own_names
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.attributes.training.schema_inference import infer_schema
from mm_attr.catalogue.dataset import has_labels, spread_sample
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.supply import download_photos
from mm_attr.catalogue.sources import Source, Splits, open_source
from mm_attr.catalogue.splits import group_numbers
from mm_attr.catalogue.value_lists import ValueList
from mm_attr.encoders.extraction import FeatureExtractor
from mm_attr.encoders.ngrams import NgramVocabulary
from mm_attr.encoders.pixels import FULL_SIZE, choose_image_size
from mm_attr.encoders.processes import start_processes
from mm_attr.errors import InputError
from mm_attr.schema.chain import UNKNOWN, Schema
from mm_attr.schema.problems import Problems

logger = logging.getLogger(__name__)

MAX_LABELLED = 5000  # the kernels grow with its square, and their inverses with its cube
MAX_UNLABELLED = 1000  # these only show what the catalogue is like
MAX_NGRAMS = 300_000
MAX_CAPTIONS = 300  # for an attribute; a caption costs a third of what a photo does


@dataclass
class Matched:
    """A fitted matcher, with the labelled products that it can predict as if it had not seen."""

    source: Splits
    labelled: Dataset
    predictor: AttributePredictor
    fitting: Fitting

    def held_out(self, alternatives: int = ALTERNATIVES) -> list[tuple[int, Prediction]]:
        """Return uncalibrated predictions of the labelled rows, with each kind of evidence.

        A row's last entry rests on every input that it has.
        """
        with torch.no_grad():
            return [each for kind in INPUTS[::-1] for each in self._predict(kind, alternatives)]

    def _predict(self, inputs: str, alternatives: int) -> Iterator[tuple[int, Prediction]]:
        schema = self.predictor.schema
        for rows, memory in self.fitting.held_out(inputs):
            free = torch.full((len(rows), len(schema.positions)), UNKNOWN)
            beams = self.predictor.backend.search({"summary": free[:, :1], **memory}, free)
            chains, estimates = read_beams(beams, schema, free, alternatives)
            for row, values, found in zip(rows.tolist(), chains, estimates, strict=True):
                yield row, Prediction(values, {}, found, inputs)


@torch.no_grad()
def learn_matcher(catalogue: Source, layout: Layout, recipe: Recipe) -> Matched:
    with start_processes().local_main_process_first():
        source = open_source(catalogue, layout, with_lists=True)
        labelled, products = _choose_rows(source.whole or source.parts["train"])
        schema = infer_schema(labelled, recipe.nest, source.lists)
        recipe, photos = settle_inputs(products, recipe)
        problems = Problems()
        products = download_photos(products, problems) if photos else products
    logger.info("Learning from %s labelled products.", f"{len(labelled):,}")

    texts = [text or "" for text in products["text"][:]]
    pretrained = Pretrained.load(recipe, texts)
    processor = _processor(schema, texts, photos, pretrained, recipe)
    ngrams = processor.tokenizer.ngrams
    text, photo = pretrained.text, pretrained.photo
    matcher = Matcher(schema, len(ngrams), text and text.network, photo and photo.photo_half())
    reading = _read(matcher, processor, products, recipe.inputs, problems)
    problems.log_totals()

    chains = torch.tensor([schema.encode(row) for row in labelled["labels"][:]], dtype=torch.long)
    note_answers(matcher, chains.view(-1, len(schema.positions)), set(source.lists))
    for scorer in matcher.scorers:
        names, meanings = scorer.names, source.lists.get(scorer.names.attribute.name, ValueList()).meanings
        pretrained.read_names(names, meanings, ngrams)
        chosen = torch.arange(len(scorer.label_ids))
        if photo and text and len(chosen) > MAX_CAPTIONS:  # the text draws up a shortlist
            survey(names, reading)
            chosen = torch.cat([scorer.seen, names.shortlist(reading, MAX_CAPTIONS)]).unique()
        pretrained.caption(names, meanings, chosen)
        survey(names, reading)
    groups = np.unique(group_numbers(labelled), return_inverse=True)[1]
    fitting = Fitting(matcher, reading[torch.arange(len(labelled))], torch.from_numpy(groups))
    fitting.fit(reading)
    model = _model(matcher, recipe, len(labelled))
    return Matched(source, labelled, AttributePredictor(model, processor), fitting)


def _choose_rows(everything: Dataset) -> tuple[Dataset, Dataset]:
    """Return the labelled products, and those followed by a sample of the others."""
    is_labelled = np.array(has_labels(everything), dtype=bool)
    if is_labelled.sum() > MAX_LABELLED:
        raise InputError(
            f"{is_labelled.sum():,} products are labelled, and --preset few-shot takes "
            f"{MAX_LABELLED:,}. Use --preset fast, which is made for that many."
        )
    labelled, others = (everything.select(np.flatnonzero(x)) for x in (is_labelled, ~is_labelled))
    parts = [labelled, spread_sample(others, MAX_UNLABELLED) if others else others]
    return labelled, concatenate_datasets(list(filter(len, parts)))


def _processor(
    schema: Schema,
    texts: list[str],
    photos: list[Image.Image],
    pretrained: Pretrained,
    recipe: Recipe,
) -> AttributeProcessor:
    texts = texts if pretrained.text else []
    pieces, length = recipe.defaults.text_pieces, recipe.defaults.max_text_length
    tokenizer = AttributeTokenizer.train(texts, pieces=pieces, max_length=length)
    names = [name for attribute in schema.attributes for name in own_names(attribute)]
    tokenizer.ngrams = NgramVocabulary.train([*texts, *names], MAX_NGRAMS)
    tokenizer.sentences = pretrained.text and pretrained.text.tokenizer
    tower = pretrained.photo
    size = tower.image_size(choose_image_size(photos)) if tower else FULL_SIZE
    return AttributeProcessor(tokenizer, schema.to_dict(), size)


def _read(
    matcher: Matcher,
    processor: AttributeProcessor,
    products: Dataset,
    inputs: str,
    problems: Problems,
) -> Reading:
    collator = AttributeCollator(processor, inputs)
    if matcher.photo:
        extractor = FeatureExtractor(matcher.photo, processor.image_size)
        products, collator.cache = extractor.add_keys(products, problems), extractor.cache
        matcher.cpu()
    parts = []
    for start in range(0, len(products), BATCH_ROWS):
        rows = products.select(range(start, min(len(products), start + BATCH_ROWS)))
        parts.append(matcher.read(**collator(rows.to_list())))
    columns = ([row for part in parts for row in getattr(part, f.name)] for f in fields(Reading))
    return Reading(*(pad_sequence(rows, batch_first=True) for rows in columns))


def _model(matcher: Matcher, recipe: Recipe, rows: int) -> MultimodalSequentialForAttributes:
    settings: dict[str, Any] = {"inputs": recipe.inputs, "hierarchy": recipe.hierarchy}
    config = AttributeConfig(chain=matcher.schema.to_dict(), **settings, **recipe.defaults.config)
    model = MultimodalSequentialForAttributes(config)
    # It joins the finished model, as building one would draw new weights for its encoders.
    model.encoder.matcher, config.matcher = matcher, matcher.describe()
    model.generation_config.num_beams = recipe.defaults.num_beams
    config.recipe = {"preset": recipe.preset, "rows": rows}
    return model
