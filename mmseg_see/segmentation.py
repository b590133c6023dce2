"""The objects in one image: what the labeller and ``Predictor`` return, and writers take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .utils.images import Size, size_of
from .utils.regions import Region


@dataclass(frozen=True, eq=False)
class Instance:
    """One object."""

    category: int  # indexes the class names
    region: Region  # its pixels, with their ``box`` and ``area``
    confidence: float = 1.0


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Objects do not overlap."""

    size: Size  # of the image
    class_names: Sequence[str]  # the first is the background
    objects: Sequence[Instance] = ()

    @classmethod
    def of_classes(cls, classes: np.ndarray, class_names: Sequence[str]) -> 'Segmentation':
        """Each connected piece of a class in a uint8 map is an object."""
        regions = {c: Region.of(classes == c) for c in range(1, int(classes.max()) + 1)}
        objects = [Instance(c, part) for c, x in regions.items() if x for part in x.parts()]
        return cls(size_of(classes), class_names, objects)

    @property
    def classes(self) -> np.ndarray:
        """(H, W) uint8: each pixel's index into ``class_names``."""
        classes = np.zeros(self.size, np.uint8)
        for item in self.objects:
            item.region.paint(classes, item.category)
        return classes

    @property
    def mask(self) -> np.ndarray:
        """(H, W) bool: any object."""
        return self.classes > 0

    @property
    def area(self) -> float:
        """The objects' share of the image."""
        return sum(item.region.area for item in self.objects) / (self.size[0] * self.size[1])
