"""Shapes as annotation tools export them, and their conversion to an Annotation."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import cv2
import numpy as np

from ..utils.errors import InputError
from ..utils.images import Size, require_same_aspect, resize_labels
from .options import ReadOptions
from .record import BACKGROUND, FOREGROUND, UNLABELLED, Annotation, to_points

Kind = Literal['point', 'stroke', 'box', 'polygon', 'brush']
EDGE_TOLERANCE = 1.0  # pixels: tools let a click slip just past the border
SUBPIXEL_BITS = 2


@dataclass(frozen=True)
class Shape:
    label: str
    kind: Kind
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # x, y
    paint: Callable[[Size], np.ndarray] | None = None  # a brush: frame -> bool map


@dataclass(frozen=True)
class Drawing:
    """The shapes on one image."""

    source: str  # for messages
    image_names: Sequence[str]  # to pair by, best first; only ever compared as text
    shapes: Sequence[Shape]
    frame: Size | None = None  # the image's size as the tool saw it
    stem: str | None = None  # of its file, if that is named after the image
    in_fractions: bool = False  # else in pixels of the frame

    def read(self, size: Size, options: ReadOptions) -> Annotation:
        with blaming(self.source):
            frame = self.frame or size
            require_same_aspect(self.source, frame, size)
            if max(frame) > 8 * max(size):
                raise ValueError(f'it was drawn on a far larger image, {frame[::-1]}')
            return self._convert(size, frame, options)

    def _convert(self, size: Size, frame: Size, options: ReadOptions) -> Annotation:
        to_image = np.divide(size, 1 if self.in_fractions else frame)[::-1]
        clicks: dict[int, list[np.ndarray]] = defaultdict(list)
        boxes = []
        strokes = np.full(size, UNLABELLED, np.uint8)
        regions = strokes.copy()
        # Background last, so that it cuts holes into objects.
        for role, value in (('object', FOREGROUND), ('background', BACKGROUND)):
            for shape in self.shapes:
                if options.role_of(shape.label) != role:
                    continue
                xy = (shape.points * to_image).round(2)
                if shape.paint is not None:
                    canvas = strokes if options.pixels == 'scribbles' else regions
                    canvas[resize_labels(shape.paint(frame), size)] = value
                elif shape.kind == 'point':
                    clicks[value] += list(_pixels_of_clicks(xy, size))
                else:
                    xy = _checked_outline(xy, size)
                    if shape.kind == 'box' and value == FOREGROUND:
                        boxes.append(_box_around(xy, size))
                    else:
                        canvas = strokes if shape.kind == 'stroke' else regions
                        _draw_outline(canvas, shape.kind, xy, value)

        has_sparse_objects = clicks[FOREGROUND] or boxes or (strokes == FOREGROUND).any()
        if (regions == FOREGROUND).any() and not has_sparse_objects:
            return Annotation(mask=regions == FOREGROUND)
        strokes = np.where(strokes == UNLABELLED, regions, strokes)
        return Annotation(
            to_points(np.array(clicks[FOREGROUND]), size),
            to_points(np.array(clicks[BACKGROUND]), size),
            np.reshape(boxes, (-1, 2, 2)),
            strokes if (strokes != UNLABELLED).any() else None,
        )


def _pixels_of_clicks(xy: np.ndarray, size: Size) -> np.ndarray:
    limit = np.array(size[::-1])
    for x, y in xy[((xy < -EDGE_TOLERANCE) | (xy > limit + EDGE_TOLERANCE)).any(1)]:
        raise ValueError(f'the point ({x:g}, {y:g}) lies outside the image, {size[1]} x {size[0]}')
    return np.clip(np.floor(xy), 0, limit - 1)[:, ::-1]


def _checked_outline(xy: np.ndarray, size: Size) -> np.ndarray:
    """An outline may overhang the border, but not miss the image or dwarf it."""
    limit = np.array(size[::-1])
    misses = (xy.min(0) > limit).any() or (xy.max(0) < 0).any()
    if misses or (np.abs(xy) > 4 * limit).any():
        raise ValueError(f'a shape lies outside the image, {size[1]} x {size[0]}')
    return xy


def _box_around(xy: np.ndarray, size: Size) -> np.ndarray:
    limit = np.array(size[::-1])
    low = np.clip(xy.min(0).round(), 0, limit - 1)
    return np.stack([low, np.clip(xy.max(0).round(), low + 1, limit)]) / limit


def _draw_outline(canvas: np.ndarray, kind: Kind, xy: np.ndarray, value: int) -> None:
    if kind == 'box' and len(xy) == 2:
        xy = corners(*xy.ravel())
    # OpenCV's whole coordinates are pixel centres.
    path = [((xy - 0.5) * 2**SUBPIXEL_BITS).round().astype(np.int32)]
    if kind == 'stroke':
        cv2.polylines(canvas, path, False, (value,), 3, shift=SUBPIXEL_BITS)
        return
    filled, rim = np.zeros((2, *canvas.shape), np.uint8)
    cv2.fillPoly(filled, path, (1,), shift=SUBPIXEL_BITS)
    cv2.polylines(rim, path, True, (1,), 2, shift=SUBPIXEL_BITS)
    # OpenCV fills every pixel that the outline touches, which grows small objects.
    outline, rows, columns = xy.astype(np.float32), *np.nonzero(rim)
    filled[rows, columns] = [
        cv2.pointPolygonTest(outline, (x + 0.5, y + 0.5), False) >= 0
        for y, x in zip(rows.tolist(), columns.tolist(), strict=True)
    ]
    canvas[filled > 0] = value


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


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Report whatever malformed content provokes as a fault of ``source``."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f'{source}: {error} is missing.') from error
    except Exception as error:
        raise InputError(f'{source}: {str(error).rstrip(".")}.') from error
