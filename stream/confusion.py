"""Draws a confusion matrix."""

import io
import warnings

import numpy as np
from matplotlib.figure import Figure

from kinopsis.core.recognition.label import UNKNOWN
from kinopsis.core.recognition.training import Score

_MOST_NUMBERED = 40  # classes, beyond which the cells are too small for their counts


def confusion_picture(score: Score) -> bytes:
    """A PNG of the counts, shaded by their share of each true class."""
    counts = score.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(3.2 + 0.4 * len(counts), 24)
    figure = Figure((side + 0.5, side), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names = [
        name if len(name) < 22 else name[:20] + "\N{HORIZONTAL ELLIPSIS}" for name in score.names
    ]
    axes.set_xticks(
        range(len(names) + 1), [*names, UNKNOWN], parse_math=False, rotation=45, ha="right"
    )
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="answer", ylabel="truth", title=f"{score.accuracy:.1%} on held-out clips")
    if len(counts) <= _MOST_NUMBERED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of missing glyphs
        figure.savefig(picture, format="png")
    return picture.getvalue()
