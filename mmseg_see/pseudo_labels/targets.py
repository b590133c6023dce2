"""Decides what the objects of an image are, so that each can be prompted on its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..annotations.record import box_window, no_points, to_pixels
from ..utils.images import size_of
from . import geometry
from .scene import Scene

SMALLEST_OBJECT = 9  # pixels of the label grid
NEAR = 0.4  # in sides of a square of the mask's area; a touching twin's centre is at 0.56
MOST_PARTS = 4
MOST_STROKES = 32  # more than this of one class are dots of a spray, prompted together


@dataclass(frozen=True, eq=False)
class Target:
    """What is known of one object. Maps are (H, W) bool on the label grid."""

    category: int
    clicks: np.ndarray  # (n, 2)
    strokes: np.ndarray
    box: np.ndarray | None = None
    region: np.ndarray | None = None  # its part of the teacher's mask
    is_loose: bool = False  # other marks may lie on the same object

    @cached_property
    def marks(self) -> np.ndarray:
        marks = self.strokes.copy()
        marks[tuple(to_pixels(self.clicks, marks.shape).T)] = True
        return marks

    @cached_property
    def box_mask(self) -> np.ndarray:
        inside = np.zeros(self.strokes.shape, bool)
        if self.box is not None:
            inside[box_window(self.box, size_of(inside))] = True
        return inside

    @cached_property
    def uncorrected(self) -> 'Target':
        """With its box and strokes alone, or else its first click."""
        kept = int(self.box is None and not self.strokes.any())
        return replace(self, clicks=self.clicks[:kept]) if len(self.clicks) > kept else self

    @cached_property
    def vicinity(self) -> np.ndarray:
        """Where a background click may be a correction; anywhere, if nothing shows the object."""
        return np.ones_like(self.strokes) if self.region is None else _surroundings(self.region)

    @classmethod
    def joining(cls, targets: Sequence['Target']) -> 'Target':
        """The first, with the marks of all."""
        if len(targets) == 1:
            return targets[0]
        return replace(
            targets[0],
            clicks=np.vstack([target.clicks for target in targets]),
            strokes=np.any([target.strokes for target in targets], axis=0),
        )


def marked_targets(scene: Scene) -> list[Target]:
    """The annotation's unfinished objects. A box takes its class's loose marks inside it."""
    annotation, size = scene.annotation, scene.size
    targets = [
        Target(
            item.category,
            item.clicks,
            annotation.strokes_of(item, size),
            item.box,
            is_loose=item.box is None and not item.grouped,
        )
        for item in annotation.objects
        if item.mask is None
    ]
    bounded = [target for target in targets if not target.is_loose]
    loose = [target for target in targets if target.is_loose]
    for index, target in enumerate(bounded):
        if target.box is not None:
            inside = [x for x in loose if x.category == target.category and _in_box(x, target.box)]
            bounded[index] = Target.joining([target, *inside])
    boxes = [(x.category, x.box) for x in bounded if x.box is not None]
    loose = [x for x in loose if not any(c == x.category and _in_box(x, b) for c, b in boxes)]
    return bounded + _join_sprays(loose)


def join_on_one_object(
    targets: Sequence[Target], masks: Mapping[Target, np.ndarray]
) -> list[Target]:
    """Join the loose targets that SAM's ``masks`` of each show to be one object.

    Clicks are one object if the mask of one holds the other, or nearly, as it does a
    correction; touching objects stay apart. People draw several strokes on an object, so
    there a touch is enough.
    """
    asked = list(masks)
    if len(asked) < 2:
        return list(targets)
    flat = np.stack([masks[target].ravel() for target in asked])
    near = np.stack([_surroundings(masks[target]).ravel() for target in asked])
    linked = np.zeros((len(asked), len(asked)), bool)
    for links, target in zip(linked, asked, strict=True):
        if target.strokes.any():
            links[:] = flat[:, geometry.grown(masks[target] | target.marks).ravel()].any(1)
        else:
            links[:] = near[:, target.marks.ravel()].any(1)
        links &= [other.category == target.category for other in asked]
    # A mask that holds many clicks whose own masks do not hold its click is a flood.
    is_click = np.array([not target.strokes.any() for target in asked])
    one_sided = linked & ~linked.T & is_click[:, None]
    linked[one_sided & (one_sided.sum(0) > MOST_PARTS)] = False
    return [target for target in targets if target not in masks] + _join_linked(asked, linked)


def with_teacher(
    targets: Sequence[Target], scene: Scene, category: int, min_area: float, most_unmarked: int
) -> list[Target]:
    """Give one class's targets their parts of the teacher's mask, and add what none marks."""
    seen = (scene.coarse.decided() == category) & ~scene.finished
    boxes = {x: x.box_mask for x in targets if x.box is not None}
    taught = [_taught(target, seen & inside) for target, inside in boxes.items()]
    for inside in boxes.values():
        seen &= ~inside
    unboxed = [target for target in targets if target.box is None]

    marks = np.any([np.zeros_like(seen), *(target.marks for target in unboxed)], axis=0)
    numbers, areas = geometry.components(geometry.grown(marks) | seen)
    unboxed = _join_strokes_on_one_piece(unboxed, numbers)
    for target, share in zip(unboxed, _share_out(unboxed, numbers), strict=True):
        taught.append(_taught(target, seen & share))

    floor = max(SMALLEST_OBJECT, min_area * areas[1:].max(initial=0))
    by_area = (np.argsort(-areas[1:], kind='stable') + 1).tolist()
    marked = set(numbers[marks].tolist())
    unmarked = [number for number in by_area if areas[number] >= floor and number not in marked]
    bare = Target(category, no_points(), np.zeros_like(seen))
    return taught + [_taught(bare, numbers == number) for number in unmarked[:most_unmarked]]


def _taught(target: Target, region: np.ndarray) -> Target:
    # The marks are stamped on the coarse mask; alone they say nothing of extent.
    is_shown = np.count_nonzero(region & ~target.marks) >= SMALLEST_OBJECT
    return replace(target, region=region) if is_shown else target


def _share_out(targets: Sequence[Target], numbers: np.ndarray) -> list[np.ndarray]:
    """Each piece goes to the targets that mark it, every pixel to the nearest."""
    owners = np.full(numbers.shape, -1)
    nearest = np.full(numbers.shape, np.inf, np.float32)
    for index, target in enumerate(targets):
        distance = geometry.distance_to(target.marks)
        closer = np.isin(numbers, numbers[target.marks]) & (distance < nearest)
        owners[closer], nearest[closer] = index, distance[closer]
    return [owners == index for index in range(len(targets))]


def _join_strokes_on_one_piece(targets: list[Target], numbers: np.ndarray) -> list[Target]:
    pieces = [set(numbers[x.strokes].tolist()) if x.is_loose else set() for x in targets]
    linked = np.array([[bool(ours & theirs) for theirs in pieces] for ours in pieces])
    return _join_linked(targets, linked) if targets else []


def _join_linked(targets: Sequence[Target], linked: np.ndarray) -> list[Target]:
    count, groups = connected_components(linked, directed=False)
    return [
        Target.joining([targets[index] for index in np.flatnonzero(groups == group).tolist()])
        for group in range(count)
    ]


def _join_sprays(targets: list[Target]) -> list[Target]:
    for category in sorted({target.category for target in targets}):
        strokes = [x for x in targets if x.category == category and x.strokes.any()]
        if len(strokes) > MOST_STROKES:
            targets = [x for x in targets if x not in strokes] + [Target.joining(strokes)]
    return targets


def _in_box(target: Target, box: np.ndarray) -> bool:
    inside = target.marks[box_window(box, target.marks.shape)]
    return bool(2 * inside.sum() > target.marks.sum())


def _surroundings(mask: np.ndarray) -> np.ndarray:
    return mask | (geometry.distance_to(mask) <= NEAR * np.count_nonzero(mask) ** 0.5)
