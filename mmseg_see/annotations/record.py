"""What is known about one image, in one form for every kind of supervision."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from ..utils.images import Size, resize_labels

# Pixel values, as MMSeg's two-class label maps have them.
BACKGROUND, FOREGROUND, UNLABELLED = 0, 1, 255


@dataclass(frozen=True)
class Annotation:
    """Coordinates are (x, y) fractions of the image; maps cover it at any size."""

    foreground: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # clicks
    background: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 2)))
    strokes: np.ndarray | None = None  # uint8: BACKGROUND, FOREGROUND or UNLABELLED
    mask: np.ndarray | None = None  # bool; complete, so it settles every pixel

    @property
    def kind(self) -> str:
        """'mask', 'unlabelled', or the sparse kinds present, as in 'points+boxes'."""
        if self.mask is not None:
            return 'mask'
        present = {
            'points': len(self.foreground) + len(self.background),
            'scribbles': self.strokes is not None,
            'boxes': len(self.boxes),
        }
        return '+'.join(kind for kind, has in present.items() if has) or 'unlabelled'

    def merge(self, other: 'Annotation') -> 'Annotation':
        strokes = other.strokes if self.strokes is None else self.strokes
        if self.strokes is not None and other.strokes is not None:
            theirs = other.draw_strokes(self.strokes.shape[:2])
            strokes = np.where(self.strokes == UNLABELLED, theirs, self.strokes)
        return Annotation(
            np.vstack([self.foreground, other.foreground]),
            np.vstack([self.background, other.background]),
            np.vstack([self.boxes, other.boxes]),
            strokes,
            other.mask if self.mask is None else self.mask,
        )

    def draw_strokes(self, size: Size) -> np.ndarray:
        """Resize the strokes such that a thin one survives."""
        if self.strokes is None:
            return np.full(size, UNLABELLED, np.uint8)
        drawn = resize_labels(self.strokes, size)
        height, width = self.strokes.shape
        if height > size[0] or width > size[1]:
            for value in (BACKGROUND, FOREGROUND):
                rows, columns = np.divmod(np.flatnonzero(self.strokes == value), width)
                drawn[rows * size[0] // height, columns * size[1] // width] = value
        return drawn

    def draw_marks(self, size: Size, click_radius: int = 0) -> np.ndarray:
        """The pixels that the user marked, as a label map of the given size."""
        drawn = self.draw_strokes(size)
        clicks = ((self.background, BACKGROUND), (self.foreground, FOREGROUND))
        for radius in sorted({click_radius, 0}, reverse=True):  # centres always show
            for points, value in clicks:
                for row, column in to_pixels(points, size).tolist():
                    cv2.circle(drawn, (column, row), radius, (value,), cv2.FILLED)
        return drawn

    def draw(self, size: Size, click_radius: int = 0) -> np.ndarray:
        """Every pixel whose class follows from the annotation, as a label map."""
        if self.mask is not None:
            return resize_labels(self.mask, size).astype(np.uint8)
        drawn = self.draw_marks(size, click_radius)
        if len(self.boxes):
            outside = np.ones(size, bool)
            for box in self.boxes:
                outside[box_slices(box, size)] = False
            # A mark outside every box is an object whose extent is unknown.
            if not (self.draw_marks(size)[outside] == FOREGROUND).any():
                drawn[outside] = BACKGROUND
        return drawn


def to_pixels(points: np.ndarray, size: Size) -> np.ndarray:
    """(n, 2) row and column of the pixels that hold the points."""
    return np.minimum((points[:, ::-1] * size).astype(int), np.subtract(size, 1))


def to_points(pixels: np.ndarray, size: Size) -> np.ndarray:
    """The centres of pixels given as (n, 2) row and column."""
    return ((np.reshape(pixels, (-1, 2)) + 0.5) / size)[:, ::-1]


def box_slices(box: np.ndarray, size: Size) -> tuple[slice, slice]:
    """The pixels that a box touches."""
    top_left, bottom_right = (box[:, ::-1] * size).round(6)
    (top, left), (bottom, right) = np.floor(top_left), np.ceil(bottom_right)
    return slice(int(top), int(bottom)), slice(int(left), int(right))
