"""How good a model is, without full masks: on annotated images that it was not trained on."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from ..annotations import BACKGROUND, Annotation, MarkedObject, Sample
from ..annotations.record import box_window, to_pixels
from ..checkpoints.format import POOL_KEY, read_checkpoint
from ..evaluation.measures import label_iou
from ..pseudo_labels.store import LabelStore
from ..utils.hardware import Device
from ..utils.images import resize_labels, size_of
from .predictor import Predictor

BOX_FILL = 0.5  # a box is right if the mask in it reaches along this much of both its sides


class SelfCheck(NamedTuple):
    images: int
    marks: int
    marks_right: int
    agreement: float | None  # the mean IoU with their labels; None if they have none

    def describe(self) -> str:
        text = f'On {self.images} images that it did not train on, the model gets '
        text += f'{self.marks_right} of {self.marks} marks right'
        if self.agreement is None:
            return text + '.'
        return text + f', and agrees with their labels by an IoU of {self.agreement:.2f}.'


def self_check(checkpoint: Path, held_out: Sequence[Sample], device: Device = None) -> SelfCheck:
    """The labels are the images' own masks, or else those in the checkpoint's pool."""
    predictor, labels = Predictor(checkpoint, device=device), _pool_labels(checkpoint, held_out)
    right, agreements = [], []
    for sample in held_out:
        predicted, annotation = predictor(sample.read_image()).classes, sample.read_annotation()
        right += marks_right(predicted, annotation)
        label = annotation.draw(sample.size) if annotation.is_complete else labels.get(sample.key)
        if label is not None:
            agreements.append(label_iou(resize_labels(predicted, size_of(label)), label))
    return SelfCheck(
        len(held_out), len(right), sum(right), mean(agreements) if agreements else None
    )


def marks_right(predicted: np.ndarray, annotation: Annotation) -> list[bool]:
    """For each object, each background click, and the background's strokes together."""
    size = size_of(predicted)
    if annotation.is_complete and not annotation.objects:
        return [not predicted.any()]
    right = [_has(predicted, annotation, item) for item in annotation.objects]
    right += (predicted[tuple(to_pixels(annotation.background_clicks, size).T)] == 0).tolist()
    if (strokes := annotation.draw_regions(size) == BACKGROUND).any():
        right.append(bool((predicted[strokes] == BACKGROUND).mean() >= 0.5))
    return right


def _has(predicted: np.ndarray, annotation: Annotation, item: MarkedObject) -> bool:
    size, ours = size_of(predicted), predicted == item.category
    if item.box is not None:
        inside = ours[box_window(item.box, size)]
        return all(inside.any(axis).mean() >= BOX_FILL for axis in (0, 1))
    marks = annotation.marks_of(item, size)
    if item.mask is not None:
        marks |= resize_labels(item.mask.to_mask(annotation.frame), size)
    return bool(2 * np.count_nonzero(ours & marks) >= np.count_nonzero(marks))


def _pool_labels(checkpoint: Path, samples: Sequence[Sample]) -> dict[str, np.ndarray]:
    if (pool := read_checkpoint(checkpoint).get(POOL_KEY)) is None:
        return {}
    with TemporaryDirectory() as folder:
        store, keys = LabelStore(Path(folder)), [sample.key for sample in samples]
        store.unpack(pool, keys)
        return {key: label.decided() for key in keys for label in store.read(key)}
