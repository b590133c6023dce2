"""IoU and Dice of each class, as MMSeg's IoUMetric defines them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..utils.mask_values import IGNORED

CLASS_KEYS = ('IoU', 'Dice')


@dataclass(frozen=True)
class ClassScores:
    """Pixels are counted over all images before any ratio is taken."""

    names: tuple[str, ...]
    counts: np.ndarray  # (3, classes): pixels in both maps, in the prediction, in the mask

    @classmethod
    def of(cls, predicted: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> 'ClassScores':
        """Both are (H, W) indices into the names; 255 in ``labels`` is ignored."""
        scored = labels != IGNORED
        parts = (labels[predicted == labels], predicted[scored], labels[scored])
        counts = [np.bincount(part, minlength=len(names))[: len(names)] for part in parts]
        return cls(tuple(names), np.array(counts))

    @classmethod
    def total(cls, images: Sequence['ClassScores']) -> 'ClassScores':
        return cls(images[0].names, np.sum([image.counts for image in images], axis=0))

    def summary(self) -> dict[str, float]:
        """``IoU/<class>`` and ``mIoU``, likewise for Dice. A class in neither map is left out."""
        iou, dice = {}, {}
        for name, (both, *areas) in zip(self.names, self.counts.T.tolist(), strict=True):
            if either := sum(areas):
                iou[f'IoU/{name}'], dice[f'Dice/{name}'] = both / (either - both), 2 * both / either
        if not iou:
            return {}
        means = {'mIoU': sum(iou.values()) / len(iou), 'mDice': sum(dice.values()) / len(dice)}
        return means | iou | dice
