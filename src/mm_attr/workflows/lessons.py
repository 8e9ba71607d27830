"""Opening a catalogue to learn from, less what would only seem to be evidence."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datasets import Dataset

from mm_attr.attributes.training.recipe import Recipe
from mm_attr.catalogue.dataset import labelled_digest
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.photos.placeholders import without_placeholders
from mm_attr.catalogue.sources import Source, Splits, open_source
from mm_attr.catalogue.variants import with_variant_groups
from mm_attr.encoders.processes import start_processes
from mm_attr.review.history import find_reviews, without_guesses


def open_lessons(
    catalogue: Source, layout: Layout, recipe: Recipe, out: object
) -> tuple[Splits, str | None]:
    """Return the rows, and a digest by which `evaluate` knows the catalogue as it was."""
    if layout.values:
        recipe.require_matcher("--values")
    reviews = find_reviews(layout.history, [catalogue, out])
    with start_processes().local_main_process_first():
        source = open_source(catalogue, layout, with_lists=not recipe.builds_network)
    if (rows := source.whole) is None:
        return source, None
    lessons = as_lessons(rows, source.layout, reviews)
    lessons = lessons if recipe.inputs == "text" else without_placeholders(lessons)
    return replace(source, whole=lessons), labelled_digest(rows)


def as_lessons(rows: Dataset, layout: Layout, reviews: Sequence[Path]) -> Dataset:
    rows = without_guesses(rows, reviews, layout.sets)
    return rows if layout.group_by else with_variant_groups(rows)
