"""Which columns of a catalogue mean what."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from mm_attr.errors import InputError
from mm_attr.schema.values import fold

AMAZON_CLOTHING = "Clothing, Shoes & Jewelry"
# The model folder is shared, so it keeps nothing that describes one machine or one file.
NOT_REMEMBERED = (
    "image_root",
    "encoding",
    "corpus",
    "amazon_category",
    "taxonomy",
    "values",
    "history",
    "sheet",
    "shop",
)


@dataclass(frozen=True)
class Layout:
    """How to read a catalogue. Columns called id, title, description and image need no entry.

    Attributes:
        attributes: Columns to predict, in the order of the chain. With no `path` either, a
            recognised export gets its platform's.
        path: A column of category paths such as `A > B`. It comes first in the chain.
        text: Further input columns, in place of a shop's own.
        image: A column of photo paths or URLs, or a pattern such as `images/{id}.jpg`.
        image_root: Where relative photo paths start, if not at the catalogue's folder.
        group_by: Rows that agree in this column stay on one side of the validation split.
        blanks: Spellings of a blank attribute cell, besides an empty one.
        list_separator: Makes each attribute cell a set of values.
            Without it, each column of a shop's export has the separator that the shop gives it.
        max_depth: Paths are cut to this many levels.
        path_style: A two-level example, or `id`, used where the file has no path to imitate.
        taxonomy: The path's only categories: a file, a folder, `shopify` or `google`.
        corpus: `kaggle`, `amazon` or `rakuten`, whose loader knows the columns.
        amazon_category: The top category to keep. An empty string keeps them all.
        sheet: The sheet of a workbook, where several hold products.
        shop: The platform whose export this is, or `none` for a plain table. None recognises it.
        node_ids: The taxonomy's id of each category in the labels. Training fills it in.
        values: A table of the only values that attributes may take, with the columns `attribute`,
            `value` and perhaps `description`.
        none: Labels that mean "this product has no such value". They are learnt, never written.
        history: Reviews from elsewhere, whose written and decided cells apply to this catalogue.
        sets: The attributes whose cells are sets. Training fills it in.
        translations: The id of each category by its translated path, if the labels are written in
            a translation. Training fills it in.
        implied: The path that each category of another maker stands for. Training fills it in.
    """

    attributes: Sequence[str] = ()
    path: str | None = None
    id: str | None = None
    title: str | None = None
    description: str | None = None
    text: Sequence[str] = ()
    image: str | None = None
    image_root: str | os.PathLike[str] | None = None
    group_by: str | None = None
    blanks: Sequence[str] = ()
    list_separator: str | None = None
    max_depth: int | None = None
    path_style: str | None = None
    taxonomy: str | os.PathLike[str] | None = None
    encoding: str = "utf-8"
    corpus: str | None = None
    amazon_category: str = AMAZON_CLOTHING
    sheet: str | None = None
    shop: str | None = None
    node_ids: Mapping[str, str] | None = None
    values: str | os.PathLike[str] | None = None
    none: Sequence[str] = ()
    history: Sequence[str | os.PathLike[str]] = ()
    sets: Sequence[str] = ()
    translations: Mapping[str, str] = field(default_factory=dict)
    implied: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("attributes", "text", "blanks", "none", "history", "sets"):
            if isinstance(getattr(self, name), str | os.PathLike):
                raise InputError(f"Layout's {name} is a list, not one string.")
        if both := {*map(fold, self.none)} & {"", *map(fold, self.blanks)}:
            raise InputError(
                f"{both.pop()!r} is a blank, which is filled, so it cannot also mean no value. "
                "Give --none another text."
            )

    @property
    def targets(self) -> list[str]:
        return [*([self.path] if self.path else []), *self.attributes]

    @property
    def files(self) -> list[str | os.PathLike[str] | None]:
        """The inputs that it names, besides the catalogue."""
        return [self.taxonomy, self.values]

    @property
    def is_first_format(self) -> bool:
        """Such a model learnt from a shop's cells as they stood: lists whole, escapes and all."""
        return self.path_style is not None and self.node_ids is None

    def to_saved(self) -> dict[str, Any]:
        pattern = self.image or ""
        has_secret = "://" in pattern and ("@" in pattern or "?" in pattern)
        portable = replace(self, image=None) if os.path.isabs(pattern) or has_secret else self
        left_out = {*NOT_REMEMBERED, *(["node_ids"] if self.node_ids is None else [])}
        left_out |= {name for name in ("translations", "implied") if not getattr(self, name)}
        return {key: value for key, value in asdict(portable).items() if key not in left_out}
