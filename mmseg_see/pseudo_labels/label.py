"""A soft label for any number of classes, in two maps."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..annotations import BACKGROUND, UNLABELLED
from ..utils.images import Size, resize, resize_labels


class Label(NamedTuple):
    """Each pixel's leading object class, and how much of the vote it has.

    The rest counts for the background. With one class, ``share`` is the paper's mask.
    """

    share: Tensor  # (H, W) float in 0..1
    classes: Tensor  # (H, W) uint8, 1 or more

    @classmethod
    def of(cls, shares: Tensor) -> 'Label':
        """From (object classes, H, W)."""
        share, index = shares.max(0)
        return cls(share, (index + 1).to(torch.uint8))

    @classmethod
    def blank(cls, size: Size) -> 'Label':
        return cls(torch.zeros(size), torch.ones(size, dtype=torch.uint8))

    @property
    def size(self) -> Size:
        return self.share.shape[0], self.share.shape[1]

    def decided(self) -> np.ndarray:
        """(H, W) uint8: the class of the majority, or the background."""
        return (self.classes * (self.share >= 0.5)).numpy()

    def share_of(self, category: int) -> np.ndarray:
        return (self.share * (self.classes == category)).numpy()

    def resized(self, size: Size) -> 'Label':
        maps = resize(self.share.numpy(), size), resize_labels(self.classes.numpy(), size)
        return Label(*map(torch.from_numpy, maps))

    def overruled(self, known: np.ndarray) -> 'Label':
        """The label map ``known`` wins wherever it speaks."""
        values = torch.from_numpy(known)
        silent, on_object = values == UNLABELLED, values != BACKGROUND
        return Label(
            torch.where(silent, self.share, on_object.float()),
            torch.where(silent | ~on_object, self.classes, values),
        )

    def distance_to(self, other: 'Label') -> Tensor:
        """(H, W): the most that the two differ in any class."""
        apart = torch.maximum(self.share, other.share)
        return torch.where(self.classes == other.classes, (self.share - other.share).abs(), apart)

    def iou(self, other: 'Label') -> float:
        """Soft; only pixels of the same class are shared."""
        shared = (self.share * other.share * (self.classes == other.classes)).sum()
        return float(shared / (self.share.sum() + other.share.sum() - shared).clamp(min=1e-6))
