"""Tables 2 to 7 of Arslan et al. 2019, with our scores beside the published ones."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from mm_attr.metrics.chains import wilson_interval
from mm_attr.metrics.tables import markdown_table, percent

# Percentages from the paper (CC BY 4.0). Runs are named HEAD/INPUTS.
PAPER = json.loads(Path(__file__).with_name("paper_scores.json").read_bytes())
HEADS = {
    "multiclass": "MultiClass",
    "binary": "Binary MultiLabel",
    "multitask": "MultiTask",
    "attentive": "Attentive MultiTask",
    "self-attentive": "Self-Attentive MultiTask",
    "sequential": "Sequential",
}
COMPARED = ("multiclass", "attentive", "sequential")

Runs = dict[str, Any]


def render_tables(results: dict[str, Runs]) -> str:
    """Lay out every table for which `results`, by corpus and run, has scores."""
    tables = sorted(table for corpus, runs in results.items() for table in _tables(corpus, runs))
    key = "Each cell is our score in percent, any 95% interval in brackets, then / the paper's."
    return "\n\n".join([key, *(f"### {title}\n\n{body}" for title, body in tables)])


def _tables(corpus: str, runs: Runs) -> Iterator[tuple[str, str]]:
    name, paper = corpus.capitalize(), PAPER[corpus]

    def chain(head: str, inputs: str = "both", split: str = "test") -> str:
        run = f"{head}/{inputs}"
        ours = _with_interval(runs[run][split]) if run in runs else "-"
        return f"{ours} / {paper[split][run]:.2f}"

    heads = [head for head in HEADS if f"{head}/both" in runs]
    if not heads:
        return
    compared = [head for head in heads if head in COMPARED]
    rows = [
        [
            HEADS[head],
            chain(head, split="validation"),
            chain(head),
            percent(runs[f"{head}/both"]["test"]["inconsistent_share"]),
        ]
        for head in heads
    ]
    header = ["Model", "Validation", "Test", "Inconsistent on test (ours)"]
    yield f"Table 2: full-chain accuracy, {name}", markdown_table(header, rows)

    if "attributes" in paper:
        columns = {
            HEADS[h]: _attribute_column(runs, paper["attributes"], f"{h}/both") for h in heads
        }
        number = 3 if corpus == "rakuten" else 4
        yield f"Table {number}: attribute accuracy, {name}", _attribute_table(columns)

    if "unseen" in paper:
        rows = [
            [
                HEADS[head],
                *(
                    _with_interval(runs[f"{head}/both"]["test"], f"{kind}_")
                    + f" / {paper[kind][head]:.2f}"
                    for kind in ("seen", "unseen")
                ),
                chain(head),
            ]
            for head in compared
        ]
        header = ["Model", "Seen", "Unseen", "Total"]
        yield f"Table 5: chains seen and unseen in training, {name}", markdown_table(header, rows)

    rows = [
        [HEADS[h], *(chain(h, inputs) for inputs in ("text", "image", "both"))] for h in compared
    ]
    header = ["Model", "Text", "Image", "Both"]
    yield f"Table 6: full-chain accuracy by input, {name}", markdown_table(header, rows)

    if "ablation" in paper and (paired := [head for head in compared if f"{head}/text" in runs]):
        columns = {}
        for head in paired:
            text, both = (
                _attribute_column(runs, paper["ablation"], f"{head}/{inputs}")
                for inputs in ("text", "both")
            )
            gain = {key: (both[key][0] - text[key][0], both[key][1] - text[key][1]) for key in text}
            columns |= {f"{HEADS[head]}, text": text, f"{HEADS[head]}, gain": gain}
        yield f"Table 7: text alone, and the gain from the photo, {name}", _attribute_table(columns)


def _with_interval(scores: dict[str, Any], prefix: str = "") -> str:
    share, rows = scores[f"{prefix}chain_accuracy"], scores[f"{prefix}rows"]
    if not rows:
        return "-"
    low, high = wilson_interval(share, rows)
    return f"{percent(share)} ({100 * low:.1f} to {100 * high:.1f})"


def _attribute_column(runs: Runs, published: Runs, run: str) -> dict[str, tuple[float, float]]:
    """Return (ours, the paper's) for each attribute, and their averages."""
    ours = runs[run]["test"]["attribute_accuracy"]
    column = {name: (100 * ours[name], x) for name, x in zip(ours, published[run], strict=True)}
    averages = (fmean(side) for side in zip(*column.values(), strict=True))
    return column | {"Average": tuple(averages)}


def _attribute_table(columns: dict[str, dict[str, tuple[float, float]]]) -> str:
    rows = [
        [name, *("{:.2f} / {:.2f}".format(*column[name]) for column in columns.values())]
        for name in next(iter(columns.values()))
    ]
    return markdown_table(["Attribute", *columns], rows)
