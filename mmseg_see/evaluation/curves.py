"""Precision-recall and F curves."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..utils.files import atomic_path
from .earlier import CURVES_PIXELS
from .scores import Scores

DPI = 150


def draw_curves(rows: Mapping[str, Scores], path: Path) -> None:
    figure = Figure(figsize=(CURVES_PIXELS[0] / DPI, CURVES_PIXELS[1] / DPI), layout='constrained')
    left, right = figure.subplots(1, 2)
    thresholds = np.arange(255, -1, -1)
    for scores in rows.values():
        left.plot(scores.measures.recall, scores.measures.precision)
        right.plot(thresholds, scores.measures.f)
    left.set(xlabel='Recall', ylabel='Precision', xlim=(0, 1), ylim=(0, 1))
    right.set(xlabel='Threshold', ylabel='F-measure', xlim=(0, 255), ylim=(0, 1))
    for text in left.legend(left.lines, list(rows), loc='lower left').get_texts():
        text.set_parse_math(False)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=DPI)
