"""Filling a catalogue's blank attribute cells, from the checks to the last output."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from mm_attr import __version__
from mm_attr.attributes.predicting.run import (
    ModelSource,
    PredictionRun,
    check_precision,
)
from mm_attr.attributes.trust.calibration import DEFAULT_PRECISION
from mm_attr.catalogue.files import digest, spreadsheet_safe_csv
from mm_attr.catalogue.formats import check_format
from mm_attr.catalogue.formats.frames import Frame, is_frame
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.reader import Catalogue, TableSource
from mm_attr.encoders.processes import from_first_process, is_launched, start_processes
from mm_attr.errors import InputError
from mm_attr.hub.folders import ModelFolder
from mm_attr.hub.outputs import DECISIONS_SUFFIX, Output, claimed
from mm_attr.review.earlier import Earlier, take_typed_decisions
from mm_attr.review.file import REVIEW_COLUMNS, REVIEW_SUFFIX, beside
from mm_attr.review.history import find_reviews
from mm_attr.review.record import DecisionRecord
from mm_attr.schema.problems import Problems
from mm_attr.workflows.fill.filling import Filling, version_of
from mm_attr.workflows.fill.summary import FillSummary
from mm_attr.workflows.fill.workspace import Workspace
from mm_attr.workflows.report.page import Report

if TYPE_CHECKING:
    from mm_attr.attributes.training.recipe import Recipe


Location = str | os.PathLike[str]


@overload
def fill(
    catalogue: TableSource,
    model: ModelSource | None,
    out: Location,
    layout: Layout | None = None,
    recipe: Recipe | None = None,
    **options: Any,
) -> FillSummary: ...


@overload
def fill[AnyFrame: Frame](
    catalogue: AnyFrame,
    model: ModelSource | None,
    out: None = None,
    layout: Layout | None = None,
    recipe: Recipe | None = None,
    **options: Any,
) -> AnyFrame: ...


def fill(  # type: ignore[misc]
    catalogue: TableSource,
    model: ModelSource | None,
    out: Location | None = None,
    layout: Layout | None = None,
    recipe: "Recipe | None" = None,  # noqa: UP037 - `inspect.signature` would look for the class
    *,
    inputs: str | None = None,
    precision: float = DEFAULT_PRECISION,
    report: Location | None = None,
    changes: Location | None = None,
    overwrite: bool = False,
) -> Any:
    """Write `catalogue` to `out` with the blanks filled that are sure enough for `precision`.

    A review file goes beside `out`. With no `model`, one is trained on the catalogue's labelled
    cells, by `layout` and `recipe`, and kept beside `out` too. After an interruption, the same
    call goes on where it stopped. A DataFrame needs no `out`, and its filled copy is then returned.

    Args:
        report: Where to write an HTML page about the result.
        changes: Where to write only the changed products, for the shop's importer.
        overwrite: Replace outputs that someone has edited, or that mm_attr did not write.
    """
    layout = layout or Layout()
    check_precision(precision)
    if inputs and recipe and recipe.inputs not in ("both", inputs):
        raise InputError(f"The recipe's inputs are {recipe.inputs!r}, not {inputs!r}. Give one.")
    inputs = inputs or (recipe.inputs if recipe else "both")
    if model and (
        layout.targets or layout.values or (recipe and recipe != type(recipe)(inputs=recipe.inputs))
    ):
        raise InputError(
            "A trained model has its attributes and settings. Leave those options out."
        )
    if out is None and (is_launched() or not is_frame(catalogue)):
        raise InputError("Name the output. Only a DataFrame, in one process, comes back without.")

    with ExitStack() as held:
        path = Path(out or Path(held.enter_context(TemporaryDirectory()), "filled.parquet"))
        check_format(catalogue, path)
        outputs = _Outputs(
            Output(path, "filled catalogue", overwrite),
            Output(beside(path, REVIEW_SUFFIX), "review file", overwrite),
            None if model else ModelFolder(beside(path, ".model"), "fill's model", overwrite),
            Output(report, "report", overwrite) if report else None,
            Output(changes, "changes file", overwrite) if changes else None,
        )
        is_first = start_processes().is_main_process
        if is_first:
            take_typed_decisions(outputs.review, model, layout, inputs)
        held.enter_context(claimed(outputs if is_first else [], catalogue, *layout.files))
        job = _Job(catalogue, layout, inputs, outputs)
        filling = job.predict(model or job.learn(recipe), precision)
        result = job.write(filling, as_frame=out is None) if is_first else None
    return from_first_process(result)


class _Outputs(NamedTuple):
    filled: Output
    review: Output
    model: ModelFolder | None
    report: Output | None
    changes: Output | None


class _Job:
    def __init__(self, source: TableSource, layout: Layout, inputs: str, outputs: _Outputs) -> None:
        self.catalogue, self.layout, self.inputs, self.outputs = source, layout, inputs, outputs
        self.version = version_of(source)
        settings = digest(self.version, *map(version_of, layout.files), layout, inputs)
        self.settings = from_first_process(settings)

    def _workspace(self, *identity: object) -> Workspace:
        return Workspace(self.outputs.filled.path, digest(self.settings, *identity))

    def _open(self, remembered: Layout | None) -> Catalogue:
        # Before training only the file's shop and ids are checked, so nothing is chosen or fetched.
        bare = replace(self.layout, attributes=(), path=None, taxonomy=None, values=None)
        layout = self.layout if remembered else bare
        source = Catalogue(self.catalogue, layout, remembered, needs_targets=bool(remembered))
        if self.outputs.changes:
            source.check_changes(self.outputs.changes.path)
        return source

    def learn(self, recipe: Recipe | None) -> Path:
        """Train the model beside the output, unless an interrupted fill has just done so."""
        if self.outputs.changes:
            self._open(None)
        # Importing Trainer takes seconds, which a fill with a model can do without.
        from mm_attr.attributes.training.recipe import Recipe
        from mm_attr.workflows.train import train_into

        model = self.outputs.model
        assert model
        done, config = self._workspace(recipe), model.path / "config.json"
        if not done.has(0, digest(version_of(config))):
            recipe = replace(recipe or Recipe(), inputs=self.inputs)
            train_into(model, self.catalogue, self.layout, recipe)
            if start_processes().is_main_process:
                done.save(0, digest(version_of(config)), [])
        return model.path

    def predict(self, model: ModelSource, precision: float) -> Filling:
        processes = start_processes()
        run = PredictionRun.start(model, self.inputs, Problems(quiet=True), str(processes.device))
        if precision and not run.predictor.calibration:
            raise InputError(
                "This model has no calibration, which `mm-attr train` adds at the end of a run. "
                "Pass --precision 0 to write every value."
            )
        workspace = self._workspace(precision, run.predictor.digest(), __version__)
        summary = FillSummary(self.outputs.review.path, precision, Problems())
        filling = Filling(self._open(run.layout), run, workspace, summary)
        summary.serve_options = self._serve_options(model, filling)
        filling.predict()
        processes.wait_for_everyone()
        return filling

    def _serve_options(self, model: ModelSource, filling: Filling) -> list[str]:
        """Those that the review page needs, to read the output as this run read the catalogue."""
        layout, root = self.layout, filling.source.inputs.image_root
        is_named = isinstance(model, str | os.PathLike) and not self.outputs.model
        is_away = filling.run.uses_photos and root != self.outputs.filled.path.absolute().parent
        options = {
            "model": is_named and model,
            "inputs": self.inputs != "both" and self.inputs,
            "image-root": is_away and (layout.image_root or filling.source.table.path.parent),
            "encoding": layout.encoding != Layout.encoding and layout.encoding,
            **{name: getattr(layout, name) for name in ("image", "shop", "sheet")},
            **{name: getattr(layout, name) for name in ("id", "title", "description") if is_named},
        }
        nearby = find_reviews((), [self.outputs.filled.path])
        others = (r for r in find_reviews(layout.history, [self.catalogue]) if r not in nearby)
        return [
            *(f"--{name}={value}" for name, value in options.items() if value),
            *(
                f"--history={record}"
                for r in others
                if (record := Path(f"{r}{DECISIONS_SUFFIX}")).exists()
            ),
        ]

    def write(self, filling: Filling, as_frame: bool) -> Any:
        outputs, source, summary = self.outputs, filling.source, filling.summary
        result, report = summary, None
        filling.earlier = Earlier.find(outputs.review.path, source)
        if outputs.report:
            report = Report(filling.run, source.photo_folders)
        with ExitStack() as whole:  # no output appears until all are written
            review = whole.enter_context(outputs.review.writing())
            record = DecisionRecord(beside(outputs.filled.path, DECISIONS_SUFFIX))
            with (
                spreadsheet_safe_csv(review, REVIEW_COLUMNS) as write_lines,
                record.filling(summary.precision) as remember,
            ):
                cells = filling.reviewed_cells(write_lines, remember, report)
                if as_frame:
                    result = source.filled_frame(cells)
                else:
                    source.write(whole.enter_context(outputs.filled.writing()), cells)
            summary.explain(filling.policy)
            if changes := outputs.changes:
                count = source.write_changes(
                    whole.enter_context(changes.writing()), filling.cells()
                )
                summary.notes.append(f"{changes.path.name} has the {count:,} changed products.")
            if report and outputs.report:
                report.write(whole.enter_context(outputs.report.writing()), summary, filling.policy)
            if version_of(self.catalogue) != self.version:
                raise InputError(
                    f"{source.table.path} changed while it was being filled. Run again."
                )
            for output in (outputs.review, outputs.changes, outputs.filled):
                if output:
                    output.check()
        filling.workspace.remove()
        return result
