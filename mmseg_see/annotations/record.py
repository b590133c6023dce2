"""What is known about one image, in one form for every kind of supervision.

Clicks and boxes are (x, y) fractions of the image. Regions are pixels of the annotation's
``frame``, which covers the image but may have another size.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

import cv2
import numpy as np

from ..utils.images import Size, resize_labels, size_of
from ..utils.regions import Region, Window

# Values of a label map, as in MMSeg. Those between are the classes of objects.
BACKGROUND, UNLABELLED = 0, 255
ONE_CLASS = ('background', 'object')  # the names where the annotations give none
NO_OBJECT = 'no object'  # the kind of a complete annotation that is empty


def no_points() -> np.ndarray:
    return np.empty((0, 2))


class Supervision(Enum):
    NONE = 'none'
    SPARSE = 'sparse'
    COMPLETE = 'complete'


@dataclass(frozen=True, eq=False)
class MarkedObject:
    """One object, and what the user said of it."""

    category: int = 1  # indexes the class names, whose first is the background
    clicks: np.ndarray = field(default_factory=no_points)  # (n, 2)
    strokes: Region | None = None
    box: np.ndarray | None = None  # (2, 2): top-left, bottom-right
    mask: Region | None = None  # finished: the whole object, so SAM is not asked
    grouped: bool = False  # the user joined these marks; other marks lie on other objects


@dataclass(frozen=True, eq=False)
class Annotation:
    """Objects, and what is known to be background. Regions do not overlap."""

    frame: Size = (1, 1)
    objects: Sequence[MarkedObject] = ()
    background_clicks: np.ndarray = field(default_factory=no_points)
    background: Region | None = None  # strokes and areas
    ignored: Region | None = None  # of a complete annotation: void, neither trained nor scored
    is_complete: bool = False  # every object has its mask, and the rest is background

    @property
    def supervision(self) -> Supervision:
        if self.is_complete:
            return Supervision.COMPLETE
        marked = self.objects or len(self.background_clicks) or self.background
        return Supervision.SPARSE if marked else Supervision.NONE

    @property
    def kind(self) -> str:
        """For people: 'mask', 'no object', 'unlabelled', or the likes of 'points+boxes'."""
        if self.is_complete:
            return 'mask' if self.objects else NO_OBJECT
        present = {
            'points': len(self.clicks) + len(self.background_clicks),
            'scribbles': self.background or any(item.strokes for item in self.objects),
            'boxes': len(self.boxes),
            'outlines': any(item.mask for item in self.objects),
        }
        return '+'.join(kind for kind, has in present.items() if has) or 'unlabelled'

    @property
    def clicks(self) -> np.ndarray:
        """(n, 2): those on objects."""
        return np.vstack([no_points(), *(item.clicks for item in self.objects)])

    @property
    def boxes(self) -> np.ndarray:
        """(n, 2, 2)."""
        return np.reshape([item.box for item in self.objects if item.box is not None], (-1, 2, 2))

    def draw(self, size: Size, click_radius: int = 0) -> np.ndarray:
        """Every pixel whose class follows from the annotation, as a label map."""
        if self.is_complete:
            return resize_labels(self._paint_regions(BACKGROUND), size)
        drawn = self.draw_marks(size, click_radius)
        if len(self.boxes):
            outside = np.ones(size, bool)
            for box in self.boxes:
                outside[box_window(box, size)] = False
            # Marks outside every box lie on an object whose extent is unknown.
            if not any((self.marks_of(item, size) & outside).any() for item in self._unbounded()):
                drawn[outside & (drawn == UNLABELLED)] = BACKGROUND
        return drawn

    def draw_marks(self, size: Size, click_radius: int = 0) -> np.ndarray:
        """The pixels that the user marked, as a label map."""
        drawn = self.draw_regions(size)
        clicks = [(self.background_clicks, BACKGROUND)]
        clicks += [(item.clicks, item.category) for item in self.objects]
        for radius in sorted({click_radius, 0}, reverse=True):  # centres always show
            for points, value in clicks:
                for row, column in to_pixels(points, size).tolist():
                    cv2.circle(drawn, (column, row), radius, (value,), cv2.FILLED)
        return drawn

    def draw_regions(self, size: Size) -> np.ndarray:
        """Strokes and finished masks as a label map, resized such that a thin stroke survives."""
        if not any(self._regions()):
            return np.full(size, UNLABELLED, np.uint8)
        drawn = resize_labels(self._paint_regions(UNLABELLED), size)
        if self.frame[0] > size[0] or self.frame[1] > size[1]:
            strokes = [(self.background, BACKGROUND)]
            for region, value in strokes + [(x.strokes, x.category) for x in self.objects]:
                if region is not None:
                    drawn[self._shrunk(region, size)] = value
        return drawn

    def strokes_of(self, item: MarkedObject, size: Size) -> np.ndarray:
        """(H, W) bool; a thin stroke survives."""
        if item.strokes is None:
            return np.zeros(size, bool)
        if self.frame[0] < size[0] or self.frame[1] < size[1]:
            strokes = resize_labels(item.strokes.to_mask(self.frame), size)
        else:
            strokes = np.zeros(size, bool)
        strokes[self._shrunk(item.strokes, size)] = True
        return strokes

    def marks_of(self, item: MarkedObject, size: Size) -> np.ndarray:
        """(H, W) bool: its strokes and clicks."""
        marks = self.strokes_of(item, size)
        marks[tuple(to_pixels(item.clicks, size).T)] = True
        return marks

    def digest(self) -> str:
        """Part of the names in stored label pools, so its value must never change."""
        content = hashlib.sha256(self.kind.encode())
        arrays = [self.clicks, self.background_clicks, self.boxes]
        if self.is_complete or any(self._regions()):
            arrays.append(self._paint_regions(BACKGROUND if self.is_complete else UNLABELLED))
        for array in arrays:
            content.update(repr(array.shape).encode() + array.tobytes())
        if any(item.category != 1 or item.grouped for item in self.objects):
            shapes = [(x.category, x.grouped, len(x.clicks), x.box is None) for x in self.objects]
            content.update(repr(shapes).encode())
        return content.hexdigest()

    def _unbounded(self) -> list[MarkedObject]:
        return [item for item in self.objects if item.box is None and item.mask is None]

    def _regions(self) -> Iterator[tuple[Region, int]]:
        layers = [(self.background, BACKGROUND), (self.ignored, UNLABELLED)]
        layers += [(item.mask, item.category) for item in self.objects]
        layers += [(item.strokes, item.category) for item in self.objects]
        return ((region, value) for region, value in layers if region is not None)

    def _paint_regions(self, elsewhere: int) -> np.ndarray:
        canvas = np.full(self.frame, elsewhere, np.uint8)
        for region, value in self._regions():
            region.paint(canvas, value)
        return canvas

    def _shrunk(self, region: Region, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns that the region's pixels fall into."""
        rows, columns = np.divmod(np.flatnonzero(region.pixels), size_of(region.pixels)[1])
        return (
            (rows + region.top) * size[0] // self.frame[0],
            (columns + region.left) * size[1] // self.frame[1],
        )


def to_pixels(points: np.ndarray, size: Size) -> np.ndarray:
    """(n, 2) row and column of the pixels that hold the points."""
    return np.minimum((points[:, ::-1] * size).astype(int), np.subtract(size, 1))


def to_points(pixels: np.ndarray, size: Size) -> np.ndarray:
    """The centres of pixels given as (n, 2) row and column."""
    return ((np.reshape(pixels, (-1, 2)) + 0.5) / size)[:, ::-1]


def box_window(box: np.ndarray, size: Size) -> Window:
    """The pixels that a box touches."""
    top_left, bottom_right = (box[:, ::-1] * size).round(6)
    (top, left), (bottom, right) = np.floor(top_left), np.ceil(bottom_right)
    return slice(int(top), int(bottom)), slice(int(left), int(right))
