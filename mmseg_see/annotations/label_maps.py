"""Annotations from label maps."""

from collections.abc import Callable, Iterator

import numpy as np

from ..utils.images import size_of
from ..utils.mask_values import values_in
from ..utils.regions import Region
from .record import BACKGROUND, UNLABELLED, Annotation, MarkedObject

Categories = Callable[[int], int]  # a value in the map -> its class, BACKGROUND or UNLABELLED
FEW_VALUES = 8


def annotation_from_labels(labels: np.ndarray, category_of: Categories = int) -> Annotation:
    """A complete annotation, with one object per connected piece of each class."""
    objects, ignored = [], []
    for value, region in _regions_by_value(labels):
        category = UNLABELLED if value == UNLABELLED else category_of(value)
        if category == UNLABELLED:
            ignored.append(region)
        elif category != BACKGROUND:
            objects += [MarkedObject(category, mask=part) for part in region.parts()]
    return Annotation(size_of(labels), objects, ignored=union(ignored), is_complete=True)


def annotation_from_strokes(labels: np.ndarray, category_of: Categories = int) -> Annotation:
    """One object per connected stroke; 0 marks the background and 255 nothing."""
    objects, background = [], [Region.of(labels == BACKGROUND)]
    for value, region in _regions_by_value(labels, skipped=UNLABELLED):
        category = category_of(value)
        if category == BACKGROUND:
            background.append(region)
        elif category != UNLABELLED:
            objects += [MarkedObject(category, strokes=part) for part in region.parts()]
    marked = union([region for region in background if region])
    no_object = not objects and marked is not None
    return Annotation(size_of(labels), objects, background=marked, is_complete=no_object)


def union(regions: list[Region]) -> Region | None:
    if len(regions) < 2:
        return next(iter(regions), None)
    top, left = min(r.top for r in regions), min(r.left for r in regions)
    bottom, right = (max(r.window[axis].stop for r in regions) for axis in (0, 1))
    pixels = np.zeros((bottom - top, right - left), bool)
    for region in regions:
        Region(region.top - top, region.left - left, region.pixels).paint(pixels, True)
    return Region(top, left, pixels)


def _regions_by_value(labels: np.ndarray, skipped: int = 0) -> Iterator[tuple[int, Region]]:
    values = [int(value) for value in values_in(labels) if value != skipped]
    windows = [np.s_[0:, 0:]] * len(values)
    if len(values) > FEW_VALUES:  # one pass finds them all
        from scipy.ndimage import find_objects  # slow to import

        found = find_objects(labels)
        windows = [found[value - 1] for value in values]
    for value, (rows, columns) in zip(values, windows, strict=True):
        if region := Region.of(labels[rows, columns] == value, rows.start, columns.start):
            yield value, region
