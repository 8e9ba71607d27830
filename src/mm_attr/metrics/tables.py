"""Scores as Markdown, for the terminal and the model card."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.2f}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay out a table whose columns also line up as plain text."""
    cells = [[_escape(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in cells
    )


def _escape(text: str) -> str:
    return " ".join(text.replace("|", "\\|").replace("<", "&lt;").split())


def describe_scores(scores: Mapping[str, Any]) -> str:
    """Write out the result of `score_chains`."""
    low, high = map(percent, scores["chain_accuracy_interval"])
    lines = [
        f"Full-chain accuracy: {percent(scores['chain_accuracy'])}% of {scores['rows']:,} rows "
        f"(95% interval {low} to {high})",
        *(
            f"Chains {name} in training: {percent(scores[f'{name}_chain_accuracy'])}% "
            f"of {scores[f'{name}_rows']:,} rows"
            for name in ("seen", "unseen")
            if scores.get(f"{name}_rows")
        ),
        f"Inconsistent chains: {percent(scores['inconsistent_share'])}%",
    ]
    if "hierarchical_f1" in scores:
        lines.append(f"Hierarchical F1: {percent(scores['hierarchical_f1'])}%")
    columns = {"attribute_accuracy": "Accuracy %", "attribute_macro_f1": "Macro F1 %"}
    if "coverage" in scores:
        lines += [
            f"Expected calibration error: {percent(scores['calibration_error'])}%",
            f"Cells that fill would write at {scores['precision']:.0%} precision: "
            f"{percent(scores['coverage'])}%",
        ]
        columns |= {"attribute_coverage": "Filled %", "attribute_precision": "Right of filled %"}
    table = markdown_table(
        ["Attribute", *columns.values()],
        [
            [name, *(percent(scores[key][name]) for key in columns)]
            for name in scores["attribute_accuracy"]
        ],
    )
    return "".join(f"- {line}\n" for line in lines) + "\n" + table
