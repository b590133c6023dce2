"""Splits an image's marks and coarse mask into objects, each prompted on its own."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..annotations import BACKGROUND, FOREGROUND, Annotation
from ..annotations.record import box_slices, to_pixels
from ..utils.images import Size
from . import geometry

SMALLEST_OBJECT = 9  # pixels of the label grid
MOST_STROKES = 32  # more than this are dots of one spray, prompted together


@dataclass(frozen=True)
class Target:
    """What is known of one object. Maps are (H, W) bool on the label grid."""

    clicks: np.ndarray  # (n, 2)
    strokes: np.ndarray
    box: np.ndarray | None = None
    region: np.ndarray | None = None  # its part of the teacher's mask

    @property
    def marks(self) -> np.ndarray:
        marks = self.strokes.copy()
        marks[tuple(to_pixels(self.clicks, marks.shape).T)] = True
        return marks


def find_targets(
    annotation: Annotation,
    size: Size,
    coarse: np.ndarray | None,
    min_area: float,
    max_objects: int,
    links: np.ndarray | bool = False,
) -> list[Target]:
    """A box is an object. So is each connected part of the other marks and the mask.

    Marks that are connected through the pixels of ``links`` are one object too.
    """
    strokes = annotation.draw_strokes(size) == FOREGROUND
    clicks = annotation.foreground
    seen = np.zeros(size, bool) if coarse is None else coarse >= 0.5
    rows, columns = to_pixels(clicks, size).T

    def target_in(area: np.ndarray, box: np.ndarray | None = None) -> Target:
        whole = Target(clicks[area[rows, columns]], strokes & area, box)
        # The marks are stamped on the coarse mask; alone they say nothing of extent.
        taught = np.count_nonzero(seen & area & ~whole.marks) >= SMALLEST_OBJECT
        return Target(whole.clicks, whole.strokes, box, seen & area if taught else None)

    targets = []
    unboxed = np.ones(size, bool)
    for box in annotation.boxes:
        inside = np.zeros(size, bool)
        inside[box_slices(box, size)] = True
        targets.append(target_in(inside, box))
        unboxed &= ~inside

    marks = Target(clicks, strokes).marks & unboxed
    numbers, areas = geometry.components(_bridge_gaps(marks) | ((seen | links) & unboxed))
    marked = np.unique(numbers[marks]).tolist()
    if len(marked) > MOST_STROKES:
        targets.append(target_in(np.isin(numbers, marked)))
    else:
        targets += [target_in(numbers == number) for number in marked]

    # Only background was marked: the image has no object, whatever the teacher sees.
    if not targets and (annotation.draw_marks(size) == BACKGROUND).any():
        return []
    floor = max(SMALLEST_OBJECT, min_area * areas[1:].max(initial=0))
    by_area = (np.argsort(-areas[1:], kind='stable') + 1).tolist()
    unmarked = [n for n in by_area if areas[n] >= floor and n not in marked]
    return targets + [target_in(numbers == number) for number in unmarked[:max_objects]]


def _bridge_gaps(marks: np.ndarray) -> np.ndarray:
    """A stroke that was lifted for a pixel or two is still one stroke."""
    return cv2.dilate(marks.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
