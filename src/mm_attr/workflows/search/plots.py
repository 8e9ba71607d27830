"""The curves of the paper's figures 2, 3 and 5."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mm_attr.errors import import_extra

PANELS = (
    ("Words for a photo", "K", "word_precision"),
    ("Words for a photo", "K", "word_recall"),
    ("Words for a photo", "word_recall", "word_precision"),
    ("Photos for a text", "K", "photo_recall"),
)


def plot_curves(models: Mapping[str, Mapping[str, Any]], out: Path) -> None:
    """Draw the scores of models with one vocabulary, and its baselines, into an image file."""
    figure = import_extra("matplotlib.figure", "search").Figure((15, 3.8), layout="constrained")
    baselines = next(iter(models.values()))["baselines"]
    for axes, (title, across, up) in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        for number, (name, scores) in enumerate({**models, **baselines}.items()):
            if up in scores:
                x = list(map(int, scores[up]) if across == "K" else scores[across].values())
                style = "--" if name in baselines else ".-"
                axes.plot(x, list(scores[up].values()), style, color=f"C{number}", label=name)
        axes.set(title=title, xlabel=_label(across), ylabel=_label(up), ylim=(0, None))
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(out, dpi=90)


def _label(measure: str) -> str:
    return measure.rpartition("_")[2].capitalize()
