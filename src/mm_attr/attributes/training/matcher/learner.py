"""Learning a catalogue with the matcher."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from datasets import Dataset
from torch import nn
from tqdm.auto import tqdm

from mm_attr.attributes.configuration import AttributeConfig
from mm_attr.attributes.decoding.prediction import Prediction
from mm_attr.attributes.modeling.base import AttributeModel
from mm_attr.attributes.modeling.matcher.member import Matcher
from mm_attr.attributes.modeling.matcher.reading import Reading
from mm_attr.attributes.modeling.sequential import MultimodalSequentialForAttributes
from mm_attr.attributes.predicting.given import given_values
from mm_attr.attributes.predicting.judging import predict_chains
from mm_attr.attributes.predicting.predictor import ALTERNATIVES, AttributePredictor
from mm_attr.attributes.predicting.reader import Reader
from mm_attr.attributes.predicting.workers import run_batches
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.attributes.processing.tokenizer import AttributeTokenizer
from mm_attr.attributes.training.matcher.fitting import MAX_HELD_OUT, Fitting, batches, note_answers
from mm_attr.attributes.training.matcher.naming import read_names
from mm_attr.attributes.training.matcher.pretrained import Pretrained
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.catalogue.dataset import products_in, spread
from mm_attr.catalogue.photos.supply import with_downloads
from mm_attr.catalogue.splits import group_numbers
from mm_attr.catalogue.streams import in_chunks
from mm_attr.catalogue.value_lists import ValueLists
from mm_attr.encoders.processes import start_processes
from mm_attr.schema.chain import Schema
from mm_attr.schema.problems import Problems
from mm_attr.schema.product import MAX_PHOTOS, Product

logger = logging.getLogger(__name__)

MAX_LABELLED = 6500  # the kernels grow with its square, and their inverses with its cube
MAX_UNLABELLED = 600  # these only show what the catalogue is like
READ_TOGETHER = 32
BEAMS = 5


@dataclass
class MatcherLearner:
    """Fits matchers to one catalogue. `rows` are the labelled products that they learn from."""

    schema: Schema
    lists: ValueLists
    rows: Dataset
    others: list[Product]
    listed: set[str]
    pretrained: Pretrained
    problems: Problems = field(default_factory=Problems)

    def __post_init__(self) -> None:
        text, photo, device = self.pretrained.text, self.pretrained.photo, start_processes().device
        self.image_size = self.pretrained.image_size
        self.reader = Reader(text, photo, self.image_size, device)
        self.labelled = list(products_in(self.rows))

    @classmethod
    def prepare(
        cls,
        schema: Schema,
        lists: ValueLists,
        labelled: Dataset,
        unlabelled: Dataset | None,
        encoders: Recipe | Pretrained,
    ) -> MatcherLearner:
        rows = labelled.select(spread(len(labelled), MAX_LABELLED))
        sample = unlabelled.select(spread(len(unlabelled), MAX_UNLABELLED)) if unlabelled else []
        others = list(products_in(sample))
        if isinstance(encoders, Recipe):
            texts = [*filter(None, rows["text"][:]), *(p.text for p in others)]
            encoders = Pretrained.load(encoders, texts)
        listed = set(schema.names if len(rows) < len(labelled) else lists)
        return cls(schema, lists, rows, others, listed, encoders)

    def trial(self, size: int) -> MatcherLearner:
        """Return a learner of so few products that their photos cost little."""
        rows = self.rows.select(spread(len(self.rows), size))
        return replace(self, rows=rows, others=[], problems=Problems(quiet=True))

    def read(self, products: Sequence[Product], with_photos: bool) -> Reading:
        parts, reader = [], self.reader if with_photos else replace(self.reader, photo=None)
        chunks = in_chunks(with_downloads(products, MAX_PHOTOS * bool(reader.photo)), READ_TOGETHER)
        encoders = nn.ModuleList(
            filter(None, [reader.photo, reader.text.network if reader.text else None])
        )
        encoders.to(reader.device)
        with tqdm(total=len(products), desc="Reading", unit=" products", disable=None) as progress:
            for reading, failures in run_batches(reader.read, chunks):
                self.problems.without_errors(failures)
                parts.append(reading)
                progress.update(len(reading))
        encoders.cpu()  # the fitting is done there
        return Reading.join(parts)

    @torch.no_grad()
    def fit(self, with_photos: bool = True) -> Fitting:
        reading = self.read([*self.labelled, *self.others], with_photos)
        pretrained = self.pretrained if with_photos else replace(self.pretrained, captions=None)
        tower = self.reader.photo if with_photos else None
        matcher = Matcher(self.schema, pretrained.text.network if pretrained.text else None, tower)
        note_answers(matcher, self.rows["labels"][:], self.listed)
        read_names(matcher, pretrained, self.lists, reading)
        groups = np.unique(group_numbers(self.rows), return_inverse=True)[1]
        fitting = Fitting(matcher, reading[: len(self.labelled)], torch.from_numpy(groups))
        fitting.fit(reading)
        return fitting

    def alone(self, matcher: Matcher, recipe: Recipe) -> AttributePredictor:
        """Make a model whose only member is this matcher."""
        inputs = "both" if matcher.text and matcher.photo else "text" if matcher.text else "image"
        chain = self.schema.to_dict()
        config = AttributeConfig(
            chain=chain,
            inputs=inputs,
            hierarchy=recipe.hierarchy,
            network=False,
            softmax_by_position=True,
        )
        config.recipe = {"preset": recipe.preset, "rows": len(self.rows), "folds": "leave-one-out"}
        config.recipe["nest"] = list(map(list, recipe.nest))
        model = MultimodalSequentialForAttributes(config)
        model.generation_config.num_beams = BEAMS
        tokenizer = AttributeTokenizer.train([], pieces=0, max_length=64)
        processor = AttributeProcessor(tokenizer, chain, self.image_size)
        return self.join(model, processor, matcher)

    def join(
        self, model: AttributeModel, processor: AttributeProcessor, matcher: Matcher
    ) -> AttributePredictor:
        """Add the matcher to a finished model, as building one draws new weights for all of it."""
        matcher.to(model.device if model.config.network else "cpu")
        model.encoder.matcher, model.config.matcher = matcher, matcher.describe()
        model.config.matcher["lists"] = {name: x.to_saved() for name, x in self.lists.items()}
        processor.tokenizer.sentences = self.pretrained.text and self.pretrained.text.tokenizer
        processor.tower_size = self.image_size if matcher.photo else None
        return AttributePredictor(model, processor)


@dataclass
class Matched:
    """A matcher alone, with the labelled products that it can predict as if it had not seen."""

    labelled: Dataset
    predictor: AttributePredictor
    fitting: Fitting

    @classmethod
    def fit(cls, learner: MatcherLearner, recipe: Recipe, with_photos: bool = True) -> Matched:
        fitting = learner.fit(with_photos)
        learner.problems.log_totals()
        return cls(learner.rows, learner.alone(fitting.matcher, recipe), fitting)

    @torch.no_grad()
    def held_out(
        self,
        inputs: str,
        alternatives: int = ALTERNATIVES,
        most: int | None = MAX_HELD_OUT,
        given: Sequence[tuple[int, Product]] = (),
        with_siblings: bool = False,
    ) -> Iterator[tuple[int, Prediction]]:
        """Yield uncalibrated predictions of the labelled rows that have these inputs.

        A row in `given` is predicted again with those labels. `with_siblings`, a row's variants
        are not left out, and only the cells that one of them has are predicted.
        """
        fitting, schema, known = self.fitting, self.predictor.schema, defaultdict(list)
        for row, product in given:
            known[row].append(given_values(schema, product))
        chosen = fitting.rows_with(inputs, most)
        for rows in batches(chosen[fitting.tied[chosen].sum(dim=1) > with_siblings]):
            match = fitting.matcher.match(*fitting.left_out(rows, inputs, with_siblings))
            asked = [
                (i, values) for i, row in enumerate(rows.tolist()) for values in [{}, *known[row]]
            ]
            places, values = zip(*asked, strict=True)
            match = {name: tensor[list(places)] for name, tensor in match.items()}
            predictions = predict_chains(self.predictor.backend, {}, match, values, alternatives)
            for row, prediction in zip(rows[list(places)].tolist(), predictions, strict=True):
                prediction.evidence = inputs
                if with_siblings:
                    prediction.estimates = {
                        n: e for n, e in prediction.estimates.items() if e.has_sibling
                    }
                yield row, prediction
