"""The shapes on one image, and their conversion to an Annotation."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..utils.blame import blaming
from ..utils.images import Size, require_same_aspect
from . import raster
from .label_maps import union
from .layers import Mark, resolve_overlaps
from .options import ReadOptions
from .record import BACKGROUND, ONE_CLASS, UNLABELLED, Annotation, MarkedObject, no_points
from .shapes import Shape, corners


@dataclass(frozen=True)
class Drawing:
    """The shapes on one image."""

    source: str  # for messages
    image_names: Sequence[str]  # to pair by, best first; only ever compared as text
    shapes: Sequence[Shape]
    frame: Size | None = None  # the image's size as the tool saw it
    stem: str | None = None  # of its file, if that is named after the image
    in_fractions: bool = False  # else in pixels of the frame
    class_order: Sequence[str] = ()  # the tool's own list
    is_submitted: bool = True  # else nobody has looked at the image yet

    @property
    def is_empty(self) -> bool:
        return self.is_submitted and not self.shapes

    def read(
        self, size: Size, options: ReadOptions, classes: tuple[str, ...] = ONE_CLASS
    ) -> Annotation:
        if not self.shapes:
            return Annotation(size, is_complete=self.is_empty and options.empty != 'unlabelled')
        with blaming(self.source):
            frame = self.frame or size
            require_same_aspect(self.source, frame, size)
            if max(frame) > 8 * max(size):
                raise ValueError(f'it was drawn on a far larger image, {frame[::-1]}')
            marks: list[Mark] = []
            for shape in self.shapes:
                category = options.category_of(shape.label, classes)
                blank = Mark(category, shape.group, shape.layer)
                marks += self._marks_of(shape, blank, frame, size, options)
            return self._assemble(marks, size, options)

    def _marks_of(
        self, shape: Shape, blank: Mark, frame: Size, size: Size, options: ReadOptions
    ) -> Iterator[Mark]:
        is_area = shape.kind == 'polygon' or (shape.paint and options.pixels != 'scribbles')
        if shape.kind == 'unusable' or (blank.category == UNLABELLED and not is_area):
            return
        if shape.paint is not None:
            region = raster.rescaled(shape.paint(frame), frame, size)
            if is_area:
                yield replace(blank, area=region)
            elif region:
                yield from (replace(blank, stroke=part) for part in region.parts())
            return
        xy = (shape.points * np.divide(size, 1 if self.in_fractions else frame)[::-1]).round(2)
        if shape.kind == 'point':
            yield from (replace(blank, clicks=click[None]) for click in raster.clicks_at(xy, size))
            return
        raster.require_near(xy, size)
        if shape.kind == 'stroke':
            yield replace(blank, stroke=raster.stroke_along(xy, size))
        elif is_area:
            yield replace(blank, area=raster.area_inside(xy, size))
        elif blank.on_object:
            yield replace(blank, box=raster.box_around(xy, size))
        elif not options.demotes(shape.label):  # a sofa's box may hold a cat as well
            area = raster.area_inside(corners(*xy.ravel()) if len(xy) == 2 else xy, size)
            yield replace(blank, box=raster.box_around(xy, size), area=area)

    def _assemble(self, marks: list[Mark], size: Size, options: ReadOptions) -> Annotation:
        resolve_overlaps(marks, size)
        groups: dict[Hashable, list[Mark]] = defaultdict(list)
        for mark in marks:
            if mark.on_object:
                groups[mark if mark.group is None else (mark.category, mark.group)].append(mark)
        objects = [item for group in groups.values() if (item := _joined(group))]

        roles = [(options.role_of(s.label), s.kind != 'unusable') for s in self.shapes]
        # An object whose shape could not be used is somewhere, so the rest is not background.
        says_all = ('object', False) not in roles and (objects or ('background', True) in roles)
        is_complete = bool(says_all) and all(item.mask for item in objects)
        ignored = union([m.area for m in marks if m.category == UNLABELLED and m.area])
        if is_complete and objects:
            return Annotation(size, objects, ignored=ignored, is_complete=True)
        behind = [mark for mark in marks if mark.category == BACKGROUND]
        return Annotation(
            size,
            objects,
            np.vstack([no_points(), *(mark.clicks for mark in behind)]),
            union([region for mark in behind if (region := mark.area or mark.stroke)]),
            ignored if is_complete else None,
            is_complete,
        )


def _joined(marks: list[Mark]) -> MarkedObject | None:
    """One object from its marks; None if others cover all of it."""
    category = marks[0].category
    if mask := union([mark.area for mark in marks if mark.area]):
        return MarkedObject(category, mask=mask, grouped=len(marks) > 1)
    clicks = np.vstack([mark.clicks for mark in marks])
    strokes = union([mark.stroke for mark in marks if mark.stroke])
    boxes = np.array([mark.box for mark in marks if mark.box is not None])
    box = np.stack([boxes[:, 0].min(0), boxes[:, 1].max(0)]) if len(boxes) else None
    if not (len(clicks) or strokes):
        return None if box is None else MarkedObject(category, box=box, grouped=len(marks) > 1)
    return MarkedObject(category, clicks, strokes, box, grouped=marks[0].group is not None)
