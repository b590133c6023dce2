"""An image as it is on screen. Every action refers to one such state."""

import secrets
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...annotations.label_maps import union
from ...annotations.work import Piece, Point, Work
from ...outputs.records import Row
from ...segmentation import Instance, Segmentation
from ...utils.regions import Region


@dataclass(frozen=True, eq=False)
class Shown:
    work: Work
    found: Segmentation
    row: Row | None = None
    doubt: np.ndarray | None = None
    is_draft: bool = False  # a closer look would change it, but takes longer than a click may
    is_kept: bool = False  # made by a better teacher than the review has
    revision: int = 0
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    @cached_property
    def owners(self) -> list[int | None]:
        """For each piece of the work, the index of the object that it gave."""
        return [self._owner(piece) for piece in self.work.pieces]

    def _owner(self, piece: Piece) -> int | None:
        fits = [_fit(piece, x) * (self.label_of(x) == piece.label) for x in self.found.objects]
        return int(np.argmax(fits)) if any(fits) else None

    def label_of(self, item: Instance) -> str:
        return self.found.class_names[item.category]

    def pieces(self) -> list[Piece]:
        """One for each object, in their order, and then the marks that gave none.

        An object without marks was proposed. It keeps its mask, so that a click on another
        does not make it vanish. So does one that the review could not make as well again.
        """
        pairs = list(zip(self.work.pieces, self.owners, strict=True))
        pieces = [
            _joined([piece for piece, owner in pairs if owner == index])
            or Piece(self.label_of(item), mask=item.region)
            for index, item in enumerate(self.found.objects)
        ]
        if self.is_kept:
            pieces = [
                replace(x, mask=y.region) for x, y in zip(pieces, self.found.objects, strict=True)
            ]
        return pieces + [piece for piece, owner in pairs if owner is None]


def holds(region: Region, point: Point) -> bool:
    row, column = point[1] - region.top, point[0] - region.left
    height, width = region.pixels.shape
    return 0 <= row < height and 0 <= column < width and bool(region.pixels[row, column])


def shared_area(first: Region, second: Region) -> int:
    top, left = max(first.top, second.top), max(first.left, second.left)
    ours, theirs = (x.pixels[top - x.top :, left - x.left :] for x in (first, second))
    height, width = np.minimum(ours.shape, theirs.shape)
    return int(np.count_nonzero(ours[:height, :width] & theirs[:height, :width]))


def box_iou(box: np.ndarray, region: Region) -> float:
    """Of a box's two corners and the box around the region."""
    own = np.reshape(region.box, (2, 2)).cumsum(0)
    shared = (np.minimum(box[1], own[1]) - np.maximum(box[0], own[0])).clip(0).prod()
    return float(shared / ((box[1] - box[0]).prod() + (own[1] - own[0]).prod() - shared))


def _fit(piece: Piece, item: Instance) -> float:
    if piece.mask is not None:
        return shared_area(piece.mask, item.region)
    fit = float(sum(holds(item.region, point) for point in piece.points))
    if piece.strokes is not None:
        fit += shared_area(piece.strokes, item.region) / piece.strokes.area
    return fit + (box_iou(np.array(piece.box), item.region) if piece.box else 0)


def _joined(pieces: list[Piece]) -> Piece | None:
    if len(pieces) < 2:
        return next(iter(pieces), None)
    return replace(
        pieces[0],
        clicks=[click for piece in pieces for click in piece.clicks],
        strokes=union([piece.strokes for piece in pieces if piece.strokes]),
        box=next((piece.box for piece in pieces if piece.box), None),
        mask=union([piece.mask for piece in pieces if piece.mask]),
        grouped=True,
    )
