"""The whole job on a drawn catalogue."""

import logging
from pathlib import Path

from mm_attr.catalogue.formats import open_table
from mm_attr.errors import InputError
from mm_attr.hub.outputs import Output, claimed
from mm_attr.metrics.tables import markdown_table
from mm_attr.workflows.demo import drawings
from mm_attr.workflows.fill.run import fill
from mm_attr.workflows.train import train

logger = logging.getLogger(__name__)

NOTICE = "This catalogue is synthetic. It shows how mm_attr works, not how accurate it is."
NOTICE_FILE = "SYNTHETIC.txt"
PRODUCTS, LABELLED, SHOWN_ROWS = 150, 30, 12


def draw_demo_catalogue(
    out: Path, overwrite: bool = False, products: int = 500, labelled: int | None = None
) -> Path:
    """Draw the catalogue into a folder that is new, empty or the demo's own."""
    if out.exists() and not (out / NOTICE_FILE).exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds other files. Give --out a new or an empty folder.")
    out.mkdir(parents=True, exist_ok=True)
    (out / NOTICE_FILE).write_text(NOTICE + "\n", encoding="utf-8")
    logger.info(NOTICE)
    catalogue = Output(out / "catalogue.csv", "demo's catalogue", overwrite)
    with claimed([catalogue]), catalogue.writing() as partial:
        drawings.draw_catalogue(out, products, table=partial, labelled=labelled)
    return catalogue.path


def demo(out: Path, overwrite: bool = False) -> str:
    """Draw a small shop with a few labels, fill it, and return a description of the result."""
    catalogue = draw_demo_catalogue(out, overwrite, PRODUCTS, LABELLED)
    model, filled = out / "model", out / "filled.csv"
    train(catalogue, model, drawings.LAYOUT, overwrite=overwrite)
    summary = fill(catalogue, model, filled, report=out / "report.html", overwrite=overwrite)
    before, after = (open_table(path, ["id"]) for path in (catalogue, filled))
    changed = [
        [old if old == new else f"[{new}]" for old, new in zip(old_row, new_row, strict=True)]
        for old_row, new_row in zip(before.rows(), after.rows(), strict=True)
        if old_row != new_row
    ]
    return "\n\n".join(
        [
            f"{LABELLED} of the {PRODUCTS} products had labels. Filled cells are in [brackets]:",
            markdown_table(after.header, changed[-SHOWN_ROWS:]),
            f"{summary}\nThe filled catalogue is {filled}, and the model is in {model}.",
            f"Open {out / 'report.html'} in a browser to see what the model was unsure of.",
            f"To try the model and settle those cells: mm-attr serve --model {model} "
            f"--review {summary.review}",
            NOTICE,
        ]
    )
