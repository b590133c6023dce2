"""Parts of an image to look at closely, and moving maps and marks in and out of them.

A window is a (2, 2) box: top-left and bottom-right, as (x, y) fractions of the image.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..annotations import Annotation
from ..annotations.record import box_window
from ..utils.images import Size, size_of
from ..utils.regions import Region, Window

WHOLE = np.array([[0.0, 0.0], [1.0, 1.0]])
SMALLEST_SIDE = 224  # pixels; SAM gains nothing from enlarging fewer


@dataclass(frozen=True)
class Zoom:
    """When an object gets a window of its own.

    Args:
        below: The share of the image's or window's side under which an object is small.
            It is half as much again in a photo of over twice SAM's size, and half in one
            that SAM sees unreduced.
        margin: The least side of its window, in lengths of the object.
    """

    below: float = 0.2
    margin: float = 1.8

    def window_for(self, extent: np.ndarray, size: Size, seen_in: np.ndarray) -> np.ndarray | None:
        """For an object with the box ``extent``, unless ``seen_in`` is close enough."""
        length, current = (longer_side(box, size) for box in (extent, seen_in))
        if length >= self.below * current:
            return None
        window = square_around(extent.mean(0), self.margin * length, size)
        return window if longer_side(window, size) < 0.6 * current else None


def longer_side(box: np.ndarray, size: Size) -> float:
    """In pixels."""
    return float(((box[1] - box[0]) * size[::-1]).max())


def square_around(centre: np.ndarray, side: float, size: Size) -> np.ndarray:
    """Sides and places come in steps, so that neighbours and reruns share cached windows."""
    limits = np.array(size[::-1])
    side = max(side, min(SMALLEST_SIDE, max(size) / 3))
    steps = math.floor(2 * math.log2(max(size) / side))
    sides = np.minimum(math.ceil(max(size) / 2 ** (steps / 2)), limits)
    stride = sides / 3
    corner = np.clip(
        (np.round((centre * limits - sides / 2) / stride) * stride).round(), 0, limits - sides
    )
    return np.stack([corner, corner + sides]) / limits


def holds(window: np.ndarray, box: np.ndarray, margin: float = 0.0) -> bool:
    """Whether the box stays that share of the window clear of its edges inside the image."""
    room = margin * (window[1] - window[0])
    low = (box[0] >= window[0] + room) | (window[0] <= 0)
    high = (box[1] <= window[1] - room) | (window[1] >= 1)
    return bool((low & high).all())


def into(points: np.ndarray, window: np.ndarray) -> np.ndarray:
    """From fractions of the image to fractions of the window."""
    return (points - window[0]) / (window[1] - window[0])


def out_of(points: np.ndarray, window: np.ndarray) -> np.ndarray:
    return window[0] + points * (window[1] - window[0])


def inside(points: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The points that lie in the window, as fractions of it."""
    moved = into(points, window)
    return moved[((moved >= 0) & (moved < 1)).all(1)]


def as_box(window: Window, size: Size) -> np.ndarray:
    rows, columns = window
    return np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) / size[::-1]


def enclosing(corners: Sequence[np.ndarray]) -> np.ndarray:
    """The box around points or boxes."""
    points = np.reshape(corners, (-1, 2))
    return np.stack([points.min(0), points.max(0)])


def resample(values: np.ndarray, source: np.ndarray, target: np.ndarray, size: Size) -> np.ndarray:
    """A map that covers the window ``source``, redrawn over ``target``; 0 beyond it."""
    start, end = into(target, source) * size_of(values)[::-1]
    step = (end - start) / size[::-1]
    to_source = np.column_stack([np.diag(step), start + step / 2 - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    drawn = cv2.warpAffine(
        values.astype(np.float32, copy=False),
        to_source,
        size[::-1],
        flags=flags,
        borderMode=cv2.BORDER_REPLICATE,
    )
    covered = np.zeros_like(drawn)
    part = box_window(np.clip(into(source, target), 0, 1), size)
    covered[part] = drawn[part]
    return covered


def crop_annotation(annotation: Annotation, window: np.ndarray) -> Annotation:
    """Its marks and finished masks within the window. Boxes are left out."""
    rows, columns = box_window(window, annotation.frame)

    def crop(region: Region | None) -> Region | None:
        if region is None:
            return None
        top, left = max(rows.start - region.top, 0), max(columns.start - region.left, 0)
        bottom, right = max(rows.stop - region.top, 0), max(columns.stop - region.left, 0)
        pixels = region.pixels[top:bottom, left:right]
        corner = region.top + top - rows.start, region.left + left - columns.start
        return Region.of(pixels, *corner) if pixels.size else None

    objects = [
        replace(
            x, clicks=inside(x.clicks, window), strokes=crop(x.strokes), mask=crop(x.mask), box=None
        )
        for x in annotation.objects
    ]
    frame = rows.stop - rows.start, columns.stop - columns.start
    clicks = inside(annotation.background_clicks, window)
    return Annotation(frame, objects, clicks, crop(annotation.background))
