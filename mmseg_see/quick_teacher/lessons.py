"""Which pixels the quick teacher learns from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..annotations import UNLABELLED
from ..pseudo_labels.label import Label
from ..pseudo_labels.labeller import Labelled
from .features import GRID

OUTPUT_GRID = 2 * GRID
SIZE = (4 * OUTPUT_GRID,) * 2  # of the labels that are studied
SURE_BACKGROUND, SURE_OBJECT = 0.15, 0.7  # shares of the vote
MARK_WEIGHT = 3.0


class Lessons(NamedTuple):
    """What N images teach, on the grid of the head's output."""

    labels: Tensor  # (N, object classes, h, w): each class's share of a cell, times its weight
    weights: Tensor  # (N, h, w): the share of the cell that is known


class FirstLook(NamedTuple):
    """An image's label from SAM alone."""

    label: Label
    is_given: Tensor  # (H, W): the pixels that the user marked, or that a full mask covers
    is_complete: bool

    @classmethod
    def of(cls, result: Labelled) -> 'FirstLook':
        annotation = result.annotation
        given = annotation.draw(SIZE) if annotation.is_complete else annotation.draw_marks(SIZE)
        return cls(result.label, torch.from_numpy(given != UNLABELLED), annotation.is_complete)


def lessons_of(first: Sequence[FirstLook], latest: Iterable[Label], num_classes: int) -> Lessons:
    """From the pixels on which each image's first and latest label agree.

    What a teacher added to a first mask may be the rest of an animal, or the stalk of a polyp.
    Taught either way, the head would repeat it. Left open, it is decided by the other images.
    """
    categories, labels, weights = torch.arange(1, num_classes)[:, None, None], [], []
    for look, label in zip(first, latest, strict=True):
        weight = _weights(look, label)
        on_class = (torch.from_numpy(label.decided()) == categories) * weight
        labels.append(F.adaptive_avg_pool2d(on_class, OUTPUT_GRID))
        weights.append(F.adaptive_avg_pool2d(weight[None], OUTPUT_GRID)[0])
    return Lessons(torch.stack(labels), torch.stack(weights))


def _weights(first: FirstLook, latest: Label) -> Tensor:
    if first.is_complete:
        return first.is_given.float()
    shares = torch.stack([first.label.share, latest.share])
    on_object = (shares > SURE_OBJECT).all(0) & (first.label.classes == latest.classes)
    is_sure = on_object | (shares < SURE_BACKGROUND).all(0)
    return is_sure.float().masked_fill(first.is_given, MARK_WEIGHT)
