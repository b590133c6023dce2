"""What was done to one image in ``mmseg-see review``. Points are (x, y) pixels of the image."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..utils.images import Size
from ..utils.regions import Region
from .formats.runs import region_from_json, region_to_json
from .names import index_of
from .raster import box_around, clicks_at, rescaled
from .record import Annotation, MarkedObject, to_pixels

Point = Sequence[int]
REGIONS = ('strokes', 'mask', 'background', 'ignored')  # the fields that hold one


@dataclass(frozen=True, eq=False)
class Piece:
    """One object. While it has a mask, its marks are kept but not used."""

    label: str  # classes go by name, since a later call may number them differently
    clicks: Sequence[Point] = ()
    strokes: Region | None = None
    box: Sequence[Point] | None = None
    seed: Point | None = None  # stands in for a click on an object that was proposed
    mask: Region | None = None
    is_drawn: bool = False  # a person drew the mask, so SAM never replaces it
    grouped: bool = True

    @property
    def points(self) -> list[Point]:
        return [*self.clicks, *([self.seed] if self.seed else [])]

    @property
    def is_marked(self) -> bool:
        return bool(self.points or self.strokes or self.box)


@dataclass(frozen=True, eq=False)
class Work:
    pieces: Sequence[Piece] = ()
    background_clicks: Sequence[Point] = ()
    background: Region | None = None
    ignored: Region | None = None

    @classmethod
    def of(cls, annotation: Annotation, size: Size, classes: Sequence[str]) -> 'Work':
        def strokes(region: Region | None) -> Region | None:
            if region is None or annotation.frame == size:
                return region
            return Region.of(annotation.strokes_of(MarkedObject(strokes=region), size))

        def pixels(points: np.ndarray) -> list[Point]:
            return to_pixels(points, size)[:, ::-1].tolist()

        pieces = [
            Piece(
                classes[item.category],
                pixels(item.clicks),
                strokes(item.strokes),
                None if item.box is None else (item.box * size[::-1]).round().astype(int).tolist(),
                mask=rescaled(item.mask, annotation.frame, size),
                is_drawn=item.mask is not None,
                grouped=item.grouped,
            )
            for item in annotation.objects
        ]
        ignored = rescaled(annotation.ignored, annotation.frame, size)
        return cls(
            pieces, pixels(annotation.background_clicks), strokes(annotation.background), ignored
        )

    def named(self, classes: tuple[str, ...]) -> 'Work':
        """With its labels spelled as ``classes`` has them, which may be merged ones."""
        pieces = [replace(x, label=classes[index_of(x.label, classes)]) for x in self.pieces]
        return replace(self, pieces=pieces)

    def annotation(self, size: Size, classes: tuple[str, ...], is_complete: bool) -> Annotation:
        def clicks(points: Sequence[Point]) -> np.ndarray:
            return clicks_at(np.reshape(points, (-1, 2)), size)

        def marked(piece: Piece) -> MarkedObject:
            category = index_of(piece.label, classes)
            if piece.mask is not None:
                return MarkedObject(category, mask=piece.mask)
            box = box_around(np.array(piece.box), size) if piece.box else None
            return MarkedObject(
                category, clicks(piece.points), piece.strokes, box, grouped=piece.grouped
            )

        objects = list(map(marked, self.pieces))
        if is_complete:
            return Annotation(size, objects, ignored=self.ignored, is_complete=True)
        return Annotation(size, objects, clicks(self.background_clicks), self.background)

    def to_json(self) -> dict[str, Any]:
        return _to_json(self) | {'pieces': list(map(_to_json, self.pieces))}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> 'Work':
        pieces = [Piece(**_with_regions(piece)) for piece in stored['pieces']]
        return cls(**_with_regions(stored | {'pieces': pieces}))


def _to_json(item: Piece | Work) -> dict[str, Any]:
    values = {field.name: getattr(item, field.name) for field in fields(item)}
    return {k: region_to_json(x) if isinstance(x, Region) else x for k, x in values.items()}


def _with_regions(stored: dict[str, Any]) -> dict[str, Any]:
    return {k: region_from_json(x) if k in REGIONS and x else x for k, x in stored.items()}
