"""From the labeller's guesses to whole objects at the image's own size."""

from collections.abc import Sequence

import numpy as np

from ..annotations import UNLABELLED, Annotation
from ..annotations.raster import rescaled
from ..annotations.record import box_window
from ..segmentation import Instance, Segmentation
from ..utils.images import Size, resize_labels, size_of
from ..utils.regions import Region, bounding_window
from . import windows
from .geometry import grown
from .guesses import Guess
from .labeller import Labelled
from .tidying import obeying_clicks, tidied


def outline(
    result: Labelled, size: Size, class_names: Sequence[str], trust: Sequence[float]
) -> Segmentation:
    """Redrawn from SAM's logits, whose outline is smoother than the label's grid.

    ``trust`` has one value per guess.
    """
    known = result.annotation.draw(size)
    if not result.guesses and result.coarse is not None and result.verdict.is_admissible:
        taught = resize_labels(result.label.decided(), size)  # the teacher labelled alone
        return Segmentation.of_classes(np.where(known == UNLABELLED, taught, known), class_names)
    objects = given_objects(result.annotation, size)
    taken = np.zeros(size, bool)
    for item in objects:
        item.region.paint(taken, True)
    for guess, confidence in reversed(list(zip(result.guesses, trust, strict=True))):
        if (region := _region_of(guess, result.annotation, known, taken)) is not None:
            region.paint(taken, True)
            objects.append(Instance(guess.target.category, region, confidence))
    return Segmentation(size, class_names, objects)


def given_objects(annotation: Annotation, size: Size) -> list[Instance]:
    """Those that came with their masks."""
    regions = ((x.category, rescaled(x.mask, annotation.frame, size)) for x in annotation.objects)
    return [Instance(category, region) for category, region in regions if region is not None]


def _region_of(
    guess: Guess, annotation: Annotation, known: np.ndarray, taken: np.ndarray
) -> Region | None:
    """The object's mask and marks. Only its own part of a large image is computed."""
    target, size = guess.target, size_of(known)
    clicks = [
        windows.inside(x, guess.window) for x in (target.clicks, annotation.background_clicks)
    ]
    belief = obeying_clicks(guess.belief, *clicks)
    boxes = [
        windows.out_of(_box_around(mask), window)
        for mask, window in ((belief >= 0.5, guess.window), (target.marks, windows.WHOLE))
        if mask.any()
    ]
    if not boxes:
        return None
    box = windows.enclosing(boxes).clip(0, 1)
    part = box_window(box if target.box is None else target.box, size)
    said, box = known[part], windows.as_box(part, size)
    near_marks = windows.resample(target.marks, windows.WHOLE, box, size_of(said)) > 0
    marks = near_marks & (said == target.category)
    mask = (windows.resample(belief, guess.window, box, size_of(said)) >= 0.5) | marks
    free = ~taken[part] & ((said == UNLABELLED) | (said == target.category))
    mask = mask & free if guess.is_traced else tidied(mask & free, marks, free)
    return Region.of(mask, part[0].start, part[1].start)


def _box_around(mask: np.ndarray) -> np.ndarray:
    return windows.as_box(bounding_window(grown(mask)), size_of(mask))
