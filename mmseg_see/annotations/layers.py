"""Settles which of several overlapping shapes each pixel belongs to."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..utils.images import Size
from ..utils.regions import Region
from .raster import without
from .record import BACKGROUND, UNLABELLED, box_window, no_points, to_pixels


@dataclass(eq=False)
class Mark:
    """One shape on the image's pixels."""

    category: int  # an object's, or BACKGROUND, or UNLABELLED for an area to ignore
    group: Hashable = None
    layer: int = 0
    clicks: np.ndarray = field(default_factory=no_points)
    stroke: Region | None = None
    area: Region | None = None
    box: np.ndarray | None = None  # on the background, ``area`` is what it covers

    @property
    def on_object(self) -> bool:
        return self.category not in (BACKGROUND, UNLABELLED)


def resolve_overlaps(marks: Sequence[Mark], size: Size) -> None:
    """Cut the marks' regions such that none overlap. Later ones lie on top."""
    stack = sorted(marks, key=lambda mark: mark.layer)
    if sum(bool(mark.area or mark.stroke) or mark.on_object for mark in stack) < 2:
        return
    for position, mark in enumerate(stack):
        if mark.category == BACKGROUND and mark.area:
            others = stack if mark.box is not None else stack[position:]
            _give_way(mark, [other for other in others if other.on_object], size)
    _keep_strokes_off_masks(stack, size)
    taken = np.zeros(size, bool)
    for mark in reversed(stack):
        mark.area, mark.stroke = without(mark.area, taken), without(mark.stroke, taken)
        if region := mark.area or mark.stroke:
            region.paint(taken, True)


def _give_way(background: Mark, objects: list[Mark], size: Size) -> None:
    """A background area must not deny the objects that are marked inside it."""
    assert background.area is not None
    covered, is_box = background.area.to_mask(size), background.box is not None
    for mark in objects:
        clicked = covered[tuple(to_pixels(mark.clicks, size).T)].any()
        stroked = mark.stroke and (covered[mark.stroke.window] & mark.stroke.pixels).any()
        erased = is_box and mark.area and without(mark.area, covered) is None
        if clicked or stroked or erased:  # nobody knows how far that object reaches
            background.area = None
            return
    if is_box:
        for mark in objects:
            if mark.box is not None:
                covered[box_window(mark.box, size)] = False
        background.area = Region.of(covered)


def _keep_strokes_off_masks(stack: list[Mark], size: Size) -> None:
    """Only a stroke on an object of another class cuts into a finished mask."""
    if not any(mark.stroke for mark in stack) or not any(mark.area for mark in stack):
        return
    classes = np.zeros(size, np.uint8)
    for mark in stack:
        if mark.area:
            mark.area.paint(classes, mark.category)
    for mark in stack:
        if stroke := mark.stroke:
            below = classes[stroke.window]
            free = below != mark.category if mark.on_object else below == BACKGROUND
            mark.stroke = Region.of(stroke.pixels & free, stroke.top, stroke.left)
