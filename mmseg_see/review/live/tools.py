"""What each of the page's tools does to the work on an image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...annotations.label_maps import union
from ...annotations.raster import stroke_along
from ...annotations.work import Piece, Work
from ...utils.errors import InputError
from ...utils.regions import Region
from .pixels import brushed, middle_of, minus, remoteness
from .shown import Shown, box_iou, holds, shared_area

# How far from an object a mark still corrects it, in sides of a square of its area.
SELECTED_REACH, REACH, SEED_REACH = 0.6, 0.2, 0.25
SAME_BOX = 0.3  # the IoU from which a box is meant for an object that is there


class Tools:
    """One action on what is shown. Paths are (n, 2) whole pixels, x first.

    ``selected`` indexes the pieces. Afterwards it is the one that the action concerned.
    """

    def __init__(self, shown: Shown, selected: int | None = None, is_new: bool = False) -> None:
        self.shown, self.size, self.is_new = shown, shown.found.size, is_new
        self.pieces, self.selected = shown.pieces(), selected
        self.regions = [item.region for item in shown.found.objects]
        self.rest = shown.work
        if selected is not None and selected not in range(len(self.pieces)):
            raise InputError('There is no such object.')

    def result(self) -> tuple[Work, int | None]:
        """The new work, and the index of the piece to select in it."""
        kept = [i for i, piece in enumerate(self.pieces) if piece.mask or piece.is_marked]
        work = replace(self.rest, pieces=[self.pieces[i] for i in kept])
        return work, kept.index(self.selected) if self.selected in kept else None

    def mark(self, label: str, path: np.ndarray) -> None:
        """A click or a stroke on an object."""
        stroke = self._clear_under(path)
        piece = self._take(self._nearest(label, path), label)
        if stroke is None:
            self._set(replace(piece, clicks=[*piece.clicks, path[0].tolist()]))
        else:
            self._set(replace(piece, strokes=_both(piece.strokes, stroke)))

    def mark_background(self, path: np.ndarray) -> None:
        stroke = self._clear_under(path)
        for index, region in enumerate(self.regions):
            if not (shared_area(region, stroke) if stroke else holds(region, path[0])):
                continue
            piece = self._take(index)
            gap = piece.seed and np.linalg.norm(path - piece.seed, axis=1).min()
            if piece.seed and gap < SEED_REACH * region.area**0.5:  # the proposal was wrong
                self._set(replace(piece, seed=None))
        clicks = [*self.rest.background_clicks, *([] if stroke else [path[0].tolist()])]
        background = _both(self.rest.background, stroke)
        self.rest = replace(self.rest, background_clicks=clicks, background=background)

    def box(self, label: str, path: np.ndarray) -> None:
        box = np.stack([path.min(0), path.max(0) + 1])
        fits = {i: box_iou(box, self.regions[i]) for i in self._candidates(label)}
        best = max(fits, key=fits.__getitem__, default=None)
        piece = self._take(best if best is not None and fits[best] >= SAME_BOX else None, label)
        inside = [x for x in piece.clicks if ((box[0] <= x) & (x < box[1])).all()]
        self._set(replace(piece, box=box.tolist(), clicks=inside, seed=None))

    def paint(self, label: str, path: np.ndarray, radius: float) -> None:
        area = brushed(path, radius, self.size)
        index = self._nearest(label, path, drawn_too=True)
        self._cut(area, spared=index)
        self._clear_marks(area)
        if index is None:
            index = len(self.pieces)
            self.pieces.append(Piece(label))
        mask = _both(self.regions[index] if index < len(self.regions) else None, area)
        self.pieces[index] = Piece(label, mask=mask, is_drawn=True)
        self.selected = index

    def erase(self, path: np.ndarray, radius: float) -> None:
        self._cut(brushed(path, radius, self.size))

    def delete(self) -> None:
        if self.selected is not None:
            self._set(Piece(''))

    def relabel(self, label: str) -> None:
        if self.selected is not None:
            self._set(replace(self.pieces[self.selected], label=label))

    def clear(self) -> None:
        self.pieces, self.rest = [], Work()

    def finish(self) -> None:
        """Every object keeps the very mask that is shown."""
        self.pieces = [replace(x, mask=r) for x, r in zip(self.pieces, self.regions, strict=False)]

    def _set(self, piece: Piece) -> None:
        assert self.selected is not None
        self.pieces[self.selected] = piece

    def _candidates(self, label: str, drawn_too: bool = False) -> list[int]:
        pieces = [] if self.is_new else self.pieces[: len(self.regions)]
        return [
            i for i, x in enumerate(pieces) if x.label == label and (drawn_too or not x.is_drawn)
        ]

    def _nearest(self, label: str, path: np.ndarray, drawn_too: bool = False) -> int | None:
        """The object that marks there would correct."""
        gaps = {
            i: remoteness(self.regions[i], path) / (SELECTED_REACH if i == self.selected else REACH)
            for i in self._candidates(label, drawn_too)
        }
        return min((i for i in gaps if gaps[i] <= 1), key=gaps.__getitem__, default=None)

    def _take(self, index: int | None, label: str = '') -> Piece:
        """Select a piece, or a new one, and hand it back to SAM."""
        if index is None:
            index = len(self.pieces)
            self.pieces.append(Piece(label))
        piece, self.selected = self.pieces[index], index
        if piece.mask and not piece.is_marked:
            piece = replace(piece, seed=middle_of(piece.mask))
        self._set(piece := replace(piece, mask=None, grouped=True))
        return piece

    def _clear_under(self, path: np.ndarray) -> Region | None:
        """Make room for a mark, and return its stroke if it is no click."""
        stroke = stroke_along(path + 0.5, self.size) if len(path) > 1 else None
        area = stroke or brushed(path, 0.5, self.size)
        if area and any(x.is_drawn and x.mask and shared_area(x.mask, area) for x in self.pieces):
            raise InputError('That outline was drawn, so SAM leaves it alone. Use the brush (R).')
        self._clear_marks(area)
        return stroke

    def _clear_marks(self, area: Region | None) -> None:
        """A later mark overrules an earlier one in the same place."""

        def outside(points: Sequence) -> list:
            return [point for point in points if not (area and holds(area, point))]

        self.pieces = [
            replace(x, clicks=outside(x.clicks), strokes=minus(x.strokes, area))
            for x in self.pieces
        ]
        self.rest = replace(
            self.rest,
            background_clicks=outside(self.rest.background_clicks),
            background=minus(self.rest.background, area),
        )

    def _cut(self, area: Region | None, spared: int | None = None) -> None:
        for index, region in enumerate(self.regions):
            if area and index != spared and shared_area(region, area):
                label = self.pieces[index].label
                self.pieces[index] = Piece(label, mask=minus(region, area), is_drawn=True)


def _both(first: Region | None, second: Region | None) -> Region | None:
    return union([region for region in (first, second) if region])
