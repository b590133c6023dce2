"""The measures of one image, and of a test set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .found import FoundObjects
from .measures import Measures, boundary_iou, measure
from .weighted_f import weighted_f

KEYS = (
    'MAE', 'S', 'adpF', 'meanF', 'maxF', 'wF', 'adpE', 'meanE', 'maxE',
    'meanDice', 'meanIoU', 'BIoU',
)  # fmt: skip
REPORTED = (*KEYS, 'found', 'falseAlarms')
WITHOUT_OBJECTS = ('MAE', 'S', 'adpE', 'meanE', 'maxE')  # the others need one


@dataclass(frozen=True)
class Scores:
    measures: Measures
    weighted_f: float
    boundary_iou: float
    found: FoundObjects
    images: int = 1
    empty_masks: int = 0  # how many of them have no object
    false_alarms: int = 0  # in how many of those one is predicted

    @classmethod
    def of(
        cls, prediction: np.ndarray, mask: np.ndarray, ignored: np.ndarray | None = None
    ) -> 'Scores':
        """``prediction`` is (H, W) uint8; ``mask`` and ``ignored`` are (H, W) bool."""
        scored = None
        if ignored is not None and ignored.any():
            # For the measures that look at neighbours, ignored pixels are plain background.
            lowest = 0 if ignored.all() else prediction[~ignored].min()
            prediction, mask = np.where(ignored, np.uint8(lowest), prediction), mask & ~ignored
            scored = None if ignored.all() else np.ascontiguousarray(~ignored)
        prediction, mask = np.ascontiguousarray(prediction), np.ascontiguousarray(mask)
        found = prediction > 127 if scored is None else (prediction > 127) & scored
        measures = measure(prediction, mask, scored)
        if not mask.any():
            return cls(
                measures, 0.0, 0.0, FoundObjects(), empty_masks=1, false_alarms=int(found.any())
            )
        objects = FoundObjects.of(found, mask, scored)
        return cls(measures, weighted_f(prediction, mask), boundary_iou(found, mask), objects)

    @classmethod
    def mean(cls, images: Sequence['Scores']) -> 'Scores':
        """Of the images with an object, if there are any; the others are only counted.

        Curves are averaged before their maximum is taken, as the field does.
        """
        measured = [scores for scores in images if not scores.empty_masks] or images
        columns = zip(*(scores.measures for scores in measured), strict=True)
        return cls(
            Measures(*(np.mean(column, axis=0) for column in columns)),
            float(np.mean([scores.weighted_f for scores in measured])),
            float(np.mean([scores.boundary_iou for scores in measured])),
            FoundObjects(tuple(item for scores in images for item in scores.found.objects)),
            sum(scores.images for scores in images),
            sum(scores.empty_masks for scores in images),
            sum(scores.false_alarms for scores in images),
        )

    def summary(self) -> dict[str, float]:
        """``KEYS``, the objects found, and the false alarms if any mask has no object."""
        m = self.measures
        values = (
            m.mae, m.structure,
            m.adaptive_f, m.f.mean(), m.f.max(), self.weighted_f,
            m.adaptive_e, m.e.mean(), m.e.max(),
            m.dice.mean(), m.iou.mean(), self.boundary_iou,
        )  # fmt: skip
        summary = dict(zip(KEYS, map(float, values), strict=True))
        if self.empty_masks == self.images:
            summary = {key: summary[key] for key in WITHOUT_OBJECTS}
        summary |= self.found.summary()
        if self.empty_masks:
            summary['images'], summary['emptyMasks'] = self.images, self.empty_masks
            summary['falseAlarms'] = self.false_alarms / self.empty_masks
        return summary
