"""Simulated points, scribbles and boxes, made from label maps or bool masks."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from skimage.graph import MCP_Geometric

from ..utils.mask_values import objects_in, values_in
from .record import BACKGROUND, UNLABELLED

Shapes = list[dict[str, Any]]  # as LabelMe stores them
SPECK = 0.05  # of the area of its class's largest object
PLAIN_NAMES = ('background', 'foreground')


def simulate_points(
    labels: np.ndarray, rng: np.random.Generator, names: Sequence[str] = PLAIN_NAMES
) -> Shapes:
    """A click on each object and one on the background, away from the boundary."""
    regions = [(names[value], part) for value, part in _objects(labels)]
    regions.append((PLAIN_NAMES[0], labels == BACKGROUND))
    shapes = []
    for label, region in regions:
        if region.any():
            depth = _depth(region)
            row, column = rng.choice(np.argwhere(depth >= 0.3 * depth.max())).tolist()
            shapes.append({'label': label, 'shape_type': 'point', 'points': [[column, row]]})
    return shapes


def simulate_boxes(labels: np.ndarray, names: Sequence[str] = PLAIN_NAMES) -> Shapes:
    """The tight box of each object."""
    boxes = ((value, cv2.boundingRect(part.view(np.uint8))) for value, part in _objects(labels))
    return [
        {'label': names[value], 'shape_type': 'rectangle', 'points': [[x, y], [x + w, y + h]]}
        for value, (x, y, w, h) in boxes
    ]


def simulate_scribble(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of one class: 0 unlabelled, 1 object, 2 background."""
    strokes = simulate_strokes(mask, rng)
    return np.select([strokes == 1, strokes == BACKGROUND], [1, 2]).astype(np.uint8)


def simulate_strokes(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A label map: a stroke along each object, and one part of the way round them."""
    mask = objects_in(labels)
    thickness = max(2, round(max(mask.shape) / 150))

    def stroke(paths: list[np.ndarray]) -> np.ndarray:
        lines = [path.astype(np.int32) for path in paths]
        return cv2.polylines(np.zeros(mask.shape, np.uint8), lines, False, (1,), thickness) > 0

    scribble = np.full(mask.shape, UNLABELLED, np.uint8)
    spines = [(value, _spine(part)) for value, part in _objects(labels)]
    for value in {value for value, _ in spines}:
        scribble[stroke([path for own, path in spines if own == value]) & (labels == value)] = value
    near = _depth(~mask, border=False) < rng.uniform(0.05, 0.12) * max(mask.shape)
    outlines, _ = cv2.findContours(
        (near if mask.any() else ~mask).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    ring = max(outlines, key=len)[:, 0]
    arc = np.roll(ring, rng.integers(len(ring)), 0)[: 1 + int(len(ring) * rng.uniform(0.3, 0.6))]
    scribble[stroke([arc]) & (labels == BACKGROUND)] = BACKGROUND
    return scribble


def _objects(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each one's class and mask."""
    for value in sorted(set(values_in(labels.astype(np.uint8)).tolist()) - {UNLABELLED}):
        count, numbers, stats, _ = cv2.connectedComponentsWithStats((labels == value).astype('u1'))
        areas = stats[:, cv2.CC_STAT_AREA]
        large = (n for n in range(1, count) if areas[n] >= SPECK * areas[1:].max())
        yield from ((value, numbers == n) for n in large)


def _depth(region: np.ndarray, border: bool = True) -> np.ndarray:
    """Distance to the outside; with ``border``, the image's edge is outside too."""
    padded = np.pad(region, 1, constant_values=not border).view(np.uint8)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]


def _spine(region: np.ndarray) -> np.ndarray:
    """(n, 2) x, y: the path down the middle between two far ends of the core."""
    depth = _depth(region)
    core = depth >= 0.4 * depth.max()
    paths = MCP_Geometric(np.where(region, 1 / np.maximum(depth, 1) ** 2, -1))
    end = np.unravel_index(depth.argmax(), depth.shape)
    for _ in range(2):
        costs, _ = paths.find_costs([end])
        end = np.unravel_index(np.where(core, costs, -1).argmax(), depth.shape)
    path = np.array(paths.traceback(end))[:, ::-1]
    return np.vstack([path[:1], path])  # so that a single pixel is drawn too
