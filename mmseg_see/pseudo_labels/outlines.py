"""From the labeller's guesses to objects at the image's own size."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..annotations import UNLABELLED, Annotation
from ..annotations.raster import rescaled
from ..annotations.record import box_window
from ..segmentation import Instance, Segmentation
from ..utils.images import Size, resize_labels, size_of
from ..utils.regions import Region, bounding_window
from .guesses import Guess
from .labeller import Labelled


def outline(
    result: Labelled, size: Size, class_names: Sequence[str], trust: Sequence[float]
) -> Segmentation:
    """Redrawn from SAM's logits, whose outline is smoother than the label's grid.

    ``trust`` has one value per guess.
    """
    known = result.annotation.draw(size)
    if not result.guesses and result.coarse is not None and result.label.share.any():
        taught = resize_labels(result.label.decided(), size)  # the teacher labelled alone
        return Segmentation.of_classes(np.where(known == UNLABELLED, taught, known), class_names)
    objects = given_objects(result.annotation, size)
    taken = np.zeros(size, bool)
    for item in objects:
        item.region.paint(taken, True)
    for guess, confidence in reversed(list(zip(result.guesses, trust, strict=True))):
        category = guess.target.category
        if (region := _enlarged(guess, known)) is not None:
            said = known[region.window]
            free = ~taken[region.window] & ((said == UNLABELLED) | (said == category))
            if (region := Region.of(region.pixels & free, region.top, region.left)) is not None:
                region.paint(taken, True)
                objects.append(Instance(category, region, confidence))
    return Segmentation(size, class_names, objects)


def given_objects(annotation: Annotation, size: Size) -> list[Instance]:
    """Those that came with their masks."""
    regions = ((x.category, rescaled(x.mask, annotation.frame, size)) for x in annotation.objects)
    return [Instance(category, region) for category, region in regions if region is not None]


def _enlarged(guess: Guess, known: np.ndarray) -> Region | None:
    """The object's mask and marks. Only its own part of a large image is computed."""
    target, logits, size = guess.target, guess.logits.numpy(), size_of(known)
    rows, columns = bounding_window((logits > 0) | _cells_of(target.marks, logits))
    corners = np.array([[columns.start - 1, rows.start - 1], [columns.stop + 1, rows.stop + 1]])
    box = np.clip(corners / size_of(logits)[::-1], 0, 1)
    rows, columns = window = box_window(box, size)
    mask = sample_window(logits, window, size) > 0
    if target.box is not None:
        inside = np.zeros(size, bool)
        inside[box_window(target.box, size)] = True
        mask &= inside[window]
    near_marks = sample_window(target.marks.astype(np.float32), window, size) > 0
    mask |= near_marks & (known[window] == target.category)
    return Region.of(mask, rows.start, columns.start)


def _cells_of(marks: np.ndarray, like: np.ndarray) -> np.ndarray:
    cells = np.zeros(like.shape, bool)
    cells[tuple((np.argwhere(marks) * like.shape // marks.shape).T)] = True
    return cells


def sample_window(values: np.ndarray, window: tuple[slice, slice], size: Size) -> np.ndarray:
    """That window of ``values`` resized bilinearly to ``size``."""
    (rows, columns), (down, across) = window, np.divide(size_of(values), size)
    to_source = np.array(
        [
            [across, 0, (columns.start + 0.5) * across - 0.5],
            [0, down, (rows.start + 0.5) * down - 0.5],
        ]
    )
    shape = columns.stop - columns.start, rows.stop - rows.start
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, to_source, shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
