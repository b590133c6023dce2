"""Joins what several sources say about one image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..utils.images import Size
from ..utils.regions import Region
from .label_maps import union
from .raster import rescaled, without
from .record import Annotation, MarkedObject


def merge(parts: Sequence[Annotation], size: Size) -> Annotation:
    """The last complete annotation with objects settles it. Otherwise the marks add up."""
    if settled := [part for part in parts if part.is_complete and part.objects]:
        return settled[-1]
    if len(parts) < 2:
        return parts[0] if parts else Annotation(size)
    frame = next((part.frame for part in parts if _has_regions(part)), size)
    taken = np.zeros(frame, bool)

    def place(region: Region | None) -> Region | None:
        """Where regions overlap, the earlier source's stays."""
        if region := without(region, taken):
            region.paint(taken, True)
        return region

    def thin_region(part: Annotation, region: Region | None) -> Region | None:
        if region is None or part.frame == frame:
            return region
        return Region.of(part.strokes_of(MarkedObject(strokes=region), frame))

    objects, background = [], []
    for part in parts:
        for item in part.objects:
            strokes = place(thin_region(part, item.strokes))
            mask = place(rescaled(item.mask, part.frame, frame))
            if strokes or mask or len(item.clicks) or item.box is not None:
                objects.append(replace(item, strokes=strokes, mask=mask))
        if region := place(thin_region(part, part.background)):
            background.append(region)
    return Annotation(
        frame,
        objects,
        np.vstack([part.background_clicks for part in parts]),
        union(background),
        is_complete=not objects and any(part.is_complete for part in parts),
    )


def _has_regions(part: Annotation) -> bool:
    return bool(part.background) or any(item.strokes or item.mask for item in part.objects)
