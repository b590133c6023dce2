"""One image's annotation and teacher's map, drawn on the label grid."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..annotations import BACKGROUND, UNLABELLED, Annotation
from ..annotations.record import to_pixels
from ..utils.images import Size
from .label import Label

LABEL_SIZE = (224, 224)  # the grid on which marks and masks are compared


@dataclass(frozen=True, eq=False)
class Scene:
    """Maps are (H, W), and drawn once however many objects ask for them."""

    annotation: Annotation
    size: Size
    teacher: Label | None = None

    @cached_property
    def marks(self) -> np.ndarray:
        """A label map of the pixels that the user marked."""
        return self.annotation.draw_marks(self.size)

    @cached_property
    def finished(self) -> np.ndarray:
        """Where the objects lie that came with their masks."""
        objects = [item for item in self.annotation.objects if item.mask is not None]
        return Annotation(self.annotation.frame, objects).draw_regions(self.size) != UNLABELLED

    @cached_property
    def open_marks(self) -> np.ndarray:
        """``marks`` without those objects: what SAM and the teacher are held to."""
        return np.where(self.finished, np.uint8(UNLABELLED), self.marks)

    @cached_property
    def known(self) -> np.ndarray:
        """The marks, and the background that boxes imply."""
        return self.annotation.draw(self.size)

    @cached_property
    def background_strokes(self) -> np.ndarray:
        return self.annotation.draw_regions(self.size) == BACKGROUND

    @cached_property
    def coarse(self) -> Label:
        """The teacher's map, corrected by the annotation."""
        assert self.teacher is not None
        return self.teacher.overruled(self.known)

    def without_clicks_in(self, region: np.ndarray) -> 'Scene':
        """Leave out the background clicks that lie there."""
        clicks = self.annotation.background_clicks
        inside = region[tuple(to_pixels(clicks, self.size).T)]
        annotation = replace(self.annotation, background_clicks=clicks[~inside])
        return replace(self, annotation=annotation) if inside.any() else self

    def rivals_of(self, category: int) -> np.ndarray:
        """The marks of the other object classes."""
        return (self.marks != category) & (self.marks != BACKGROUND) & (self.marks != UNLABELLED)
