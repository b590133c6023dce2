"""Turns shapes in pixel coordinates into clicks, boxes and regions."""

import cv2
import numpy as np

from ..utils.images import Size, resize_labels
from ..utils.regions import Region
from .record import to_points

EDGE_TOLERANCE = 1.0  # pixels: tools let a click slip just past the border
SUBPIXEL_BITS = 2
STROKE_WIDTH = 3
MARGIN = 6  # around a shape's points, so that its window holds all of its line


def clicks_at(xy: np.ndarray, size: Size) -> np.ndarray:
    """The centres of the clicked pixels, in fractions of the image."""
    limit = np.array(size[::-1])
    for x, y in xy[((xy < -EDGE_TOLERANCE) | (xy > limit + EDGE_TOLERANCE)).any(1)]:
        raise ValueError(f'the point ({x:g}, {y:g}) lies outside the image, {size[1]} x {size[0]}')
    return to_points(np.clip(np.floor(xy), 0, limit - 1)[:, ::-1], size)


def require_near(xy: np.ndarray, size: Size) -> None:
    """An outline may overhang the border, but not miss the image or dwarf it."""
    limit = np.array(size[::-1])
    misses = (xy.min(0) > limit).any() or (xy.max(0) < 0).any()
    if misses or (np.abs(xy) > 4 * limit).any():
        raise ValueError(f'a shape lies outside the image, {size[1]} x {size[0]}')


def box_around(xy: np.ndarray, size: Size) -> np.ndarray:
    limit = np.array(size[::-1])
    low = np.clip(xy.min(0).round(), 0, limit - 1)
    return np.stack([low, np.clip(xy.max(0).round(), low + 1, limit)]) / limit


def stroke_along(xy: np.ndarray, size: Size) -> Region | None:
    canvas, path, (left, top) = _window_for(xy if len(xy) > 1 else xy[[0, 0]], size)
    cv2.polylines(canvas, [path], False, (1,), STROKE_WIDTH, shift=SUBPIXEL_BITS)
    return Region.of(canvas > 0, top, left)


def area_inside(xy: np.ndarray, size: Size) -> Region | None:
    """The pixels whose centres a polygon holds."""
    filled, path, (left, top) = _window_for(xy, size)
    rim = filled.copy()
    cv2.fillPoly(filled, [path], (1,), shift=SUBPIXEL_BITS)
    cv2.polylines(rim, [path], True, (1,), 2, shift=SUBPIXEL_BITS)
    # OpenCV fills every pixel that the outline touches, which grows small objects.
    outline, (rows, columns) = xy.astype(np.float32), np.nonzero(rim)
    filled[rows, columns] = [
        cv2.pointPolygonTest(outline, (left + x + 0.5, top + y + 0.5), False) >= 0
        for y, x in zip(rows.tolist(), columns.tolist(), strict=True)
    ]
    return Region.of(filled > 0, top, left)


def rescaled(region: Region | None, frame: Size, size: Size) -> Region | None:
    if region is None or frame == size:
        return region
    return Region.of(resize_labels(region.to_mask(frame), size))


def without(region: Region | None, taken: np.ndarray) -> Region | None:
    """What is left of a region beside the true pixels of a whole map."""
    if region is None or not taken[region.window].any():
        return region
    return Region.of(region.pixels & ~taken[region.window], region.top, region.left)


def _window_for(xy: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """A blank canvas around the points, their path on it, and its corner in the image."""
    limit = np.array(size[::-1])
    low = np.clip(xy.min(0).astype(int) - MARGIN, 0, limit - 1)
    high = np.clip(xy.max(0).astype(int) + MARGIN, low + 1, limit)
    # OpenCV's whole coordinates are pixel centres.
    path = ((xy - 0.5) * 2**SUBPIXEL_BITS).round() - low * 2**SUBPIXEL_BITS
    return np.zeros((high - low)[::-1], np.uint8), path.astype(np.int32), low.tolist()
