"""Shapes as annotation tools export them, and the geometry that their readers share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ..utils.images import Size
from ..utils.regions import Region

Kind = Literal['point', 'stroke', 'box', 'polygon', 'brush', 'unusable']
FEWEST_POINTS = {'point': 1, 'stroke': 1, 'box': 2, 'polygon': 3}


@dataclass(frozen=True)
class Shape:
    label: str
    kind: Kind
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # x, y
    paint: Callable[[Size], Region | None] | None = None  # a brush: frame -> its pixels
    group: Hashable = None  # shapes of one class and group are one object
    layer: int = 0  # higher ones lie on top; within a layer, later ones
    problem: str = ''  # what an unusable shape is


def unusable(label: str, problem: str) -> Shape:
    return Shape(label, 'unusable', problem=problem)


def outlined(label: str, kind: Kind, numbers: Any) -> Shape:
    """A shape made of points. Tools save one that a slip of the hand left unfinished, too."""
    points = as_points(numbers, at_least=0)
    if len(points) < FEWEST_POINTS[kind]:
        return unusable(label, f'a {kind} of {len(points)} points')
    return Shape(label, kind, points)


def as_points(numbers: Any, at_least: int = 1) -> np.ndarray:
    """(n, 2) from pairs, or from a flat list of x and y."""
    points = np.array(numbers, dtype=float)
    if points.ndim == 1:
        points = points.reshape(-1, 2)
    if points.shape[1:] != (2,) or len(points) < at_least:
        raise ValueError(f'a shape needs {at_least} or more (x, y) points')
    if not (np.abs(points) < 1e9).all():
        raise ValueError('a coordinate is missing or not a finite number')
    return points


def as_frame(height: Any, width: Any) -> Size | None:
    frame = int(float(height or 0)), int(float(width or 0))
    return frame if min(frame) > 0 else None


def corners(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return as_points([left, top, right, top, right, bottom, left, bottom])


def ellipse(centre: Any, radii: Any) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    return as_points(as_points(centre) + as_points(radii) * circle)


def rotate(points: np.ndarray, degrees: Any, pivot: np.ndarray) -> np.ndarray:
    """Clockwise on the screen."""
    angle = np.radians(float(degrees or 0))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return as_points((points - pivot) @ turn + pivot)
