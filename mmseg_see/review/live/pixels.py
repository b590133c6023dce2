"""Geometry of regions for the page's tools. Points are (x, y) pixels."""

import cv2
import numpy as np

from ...annotations.work import Point
from ...utils.images import Size
from ...utils.regions import Region

COARSE_SIDE = 256  # of the grid on which the middle of a large region is found


def brushed(path: np.ndarray, radius: float, size: Size) -> Region | None:
    """The pixels under a round brush. A radius of a half paints single pixels."""
    reach = int(radius) + 1
    low = np.maximum(path.min(0) - reach, 0)
    canvas = np.zeros((np.minimum(path.max(0) + reach + 1, size[::-1]) - low)[::-1], np.uint8)
    line = (np.vstack([path[:1], path]) - low).astype(np.int32)
    cv2.polylines(canvas, [line], False, (1,), max(1, round(2 * radius)))
    return Region.of(canvas > 0, int(low[1]), int(low[0]))


def minus(region: Region | None, other: Region | None) -> Region | None:
    if region is None or other is None:
        return region
    top, left = max(region.top, other.top), max(region.left, other.left)
    pixels = region.pixels.copy()
    ours = pixels[top - region.top :, left - region.left :]
    theirs = other.pixels[top - other.top :, left - other.left :]
    height, width = np.minimum(ours.shape, theirs.shape)
    ours[:height, :width] &= ~theirs[:height, :width]
    return Region.of(pixels, region.top, region.left)


def remoteness(region: Region, path: np.ndarray) -> float:
    """How near the points come to the region, in sides of a square of its area."""
    step = 1 + max(region.pixels.shape) // COARSE_SIDE
    pixels = np.argwhere(region.pixels[::step, ::step])[:, ::-1] * step + (region.left, region.top)
    some = path[:: 1 + len(path) // 16]
    gap = min(np.square(pixels - point).sum(1).min(initial=2**62) for point in some)
    return float((gap / region.area) ** 0.5)


def middle_of(region: Region) -> Point:
    """Its point that is farthest from its edge."""
    step = 1 + max(region.pixels.shape) // COARSE_SIDE
    step = step if region.pixels[::step, ::step].any() else 1
    inside = np.pad(region.pixels[::step, ::step], 1).view(np.uint8)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5)[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    return [region.left + int(column) * step, region.top + int(row) * step]
