"""Predicting rows that a model did not learn from, in each way that a blank may be predicted."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from datasets import Dataset

from mm_attr.attributes.configuration import INPUTS
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.predicting.run import PredictionRun
from mm_attr.attributes.training.matcher.learner import Matched
from mm_attr.attributes.trust.calibration import Calibration, Trial
from mm_attr.catalogue.dataset import count_labels, products_in, spread
from mm_attr.catalogue.splits import group_numbers
from mm_attr.encoders.processes import start_processes
from mm_attr.metrics.chains import score_chains
from mm_attr.schema.problems import Problems
from mm_attr.schema.product import Product

ROWS_WITH_GIVEN, MOST_DRAWS = 1200, 3
RANDOM_SHARE = 0.25  # of the patterns, for next week's blanks


@dataclass
class HeldOut:
    """`usual` has each row once, with all of its inputs and no given value."""

    catalogue: Dataset
    usual: list[Trial] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    alike: list[str] = field(default_factory=list)

    def _partly_given(self, products: Sequence[Product]) -> Iterator[tuple[int, Product]]:
        """Yield rows with some labels given, as they are in the catalogue's unfinished rows."""
        names, generator = list(self.catalogue.features["labels"]), random.Random(0)
        if len(names) < 2 or not products:
            return
        counted = (
            ({n for n in names if row[n]}, count) for row, count in count_labels(self.catalogue)
        )
        patterns = [each for each in counted if 0 < len(each[0]) < len(names)]
        rows = spread(len(products), ROWS_WITH_GIVEN) * min(
            MOST_DRAWS, 1 + ROWS_WITH_GIVEN // len(products) // 2
        )
        drawn = generator.choices(*zip(*patterns, strict=True), k=len(rows)) if patterns else []
        for index, row in enumerate(rows):
            known = list(products[row].known)
            if patterns and generator.random() > RANDOM_SHARE:
                given = [name for name in known if name in drawn[index]]
            else:
                given = generator.sample(known, len(known) // 2)
            if 0 < len(given) < len(known):
                yield (
                    row,
                    replace(products[row], labels={n: products[row].labels[n] for n in given}),
                )

    def add(self, predictor: AttributePredictor, rows: Dataset) -> None:
        if not start_processes().is_main_process:
            return
        usual, references = predictor.model.config.inputs, rows["labels"][:]
        products, groups = list(products_in(rows)), group_numbers(rows).tolist()
        asked = [(row, replace(product, labels={})) for row, product in enumerate(products)]
        asked += self._partly_given(products)
        for inputs in INPUTS if usual == "both" else (usual,):
            run = PredictionRun.start(predictor, inputs, Problems(quiet=True))
            predictions = zip(asked, run.predict((p for _, p in asked), len(asked)), strict=True)
            trials = [
                Trial(p, references[row], groups[row], products[row]) for (row, _), p in predictions
            ]
            self.trials += [trial for trial in trials if trial.prediction.evidence == inputs]
            self.usual += trials[: len(products)] if inputs == usual else []

    def add_left_out(self, matched: Matched) -> None:
        references, families = matched.labelled["labels"][:], matched.fitting.families.tolist()
        products = list(products_in(matched.labelled))
        given, usual = list(self._partly_given(products)), {}
        for inputs in INPUTS[::-1]:
            for row, prediction in matched.held_out(inputs, given=given):
                self.trials.append(
                    trial := Trial(prediction, references[row], families[row], products[row])
                )
                if not prediction.has_given:
                    usual[row] = trial
            for row, prediction in matched.held_out(inputs, with_siblings=True):
                self.trials.append(Trial(prediction, references[row], families[row], products[row]))
        self.usual += usual.values()

    def calibrate(self, predictor: AttributePredictor) -> None:
        """Write the scores and the calibration into the model's config."""
        config, schema = predictor.model.config, predictor.schema
        if self.usual:
            predictions, references, *_ = zip(*self.usual, strict=True)
            scores = score_chains([p.values for p in predictions], references, schema)
            config.scores = {"validation": scores}
        if self.usual or not config.network:  # with no labels, it vouches for nothing
            calibration = Calibration.fit(self.trials, schema, config.inputs, self.alike)
            config.calibration = calibration.to_dict()
