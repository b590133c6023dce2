"""The measures of one image, and of a test set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .measures import Measures, measure
from .weighted_f import weighted_f

KEYS = ('MAE', 'S', 'adpF', 'meanF', 'maxF', 'wF', 'adpE', 'meanE', 'maxE', 'meanDice', 'meanIoU')


@dataclass(frozen=True)
class Scores:
    measures: Measures
    weighted_f: float

    @classmethod
    def of(cls, prediction: np.ndarray, mask: np.ndarray) -> 'Scores':
        """``prediction`` is (H, W) uint8 and ``mask`` (H, W) bool."""
        prediction, mask = np.ascontiguousarray(prediction), np.ascontiguousarray(mask)
        return cls(measure(prediction, mask), weighted_f(prediction, mask))

    @classmethod
    def mean(cls, images: Sequence['Scores']) -> 'Scores':
        """Curves are averaged before their maximum is taken, as the field does."""
        columns = zip(*(scores.measures for scores in images), strict=True)
        means = Measures(*(np.mean(column, axis=0) for column in columns))
        return cls(means, float(np.mean([scores.weighted_f for scores in images])))

    def summary(self) -> dict[str, float]:
        m = self.measures
        values = (
            m.mae, m.structure,
            m.adaptive_f, m.f.mean(), m.f.max(), self.weighted_f,
            m.adaptive_e, m.e.mean(), m.e.max(),
            m.dice.mean(), m.iou.mean(),
        )  # fmt: skip
        return dict(zip(KEYS, map(float, values), strict=True))
