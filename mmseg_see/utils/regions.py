"""Sets of pixels that take only the memory of their bounding box."""

from dataclasses import dataclass

import cv2
import numpy as np

from .images import Size

Window = tuple[slice, slice]  # rows, columns


@dataclass(frozen=True, eq=False)
class Region:
    """Some pixels of a larger map. It is never empty, and its window is tight."""

    top: int
    left: int
    pixels: np.ndarray  # (h, w) bool

    @classmethod
    def of(cls, mask: np.ndarray, top: int = 0, left: int = 0) -> 'Region | None':
        """The true pixels of a mask whose corner lies at ``top``, ``left``; None for none."""
        rows, columns = bounding_window(mask)
        if rows.start == rows.stop:
            return None
        return cls(top + rows.start, left + columns.start, mask[rows, columns].copy())

    @property
    def window(self) -> Window:
        height, width = self.pixels.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, width and height."""
        return self.left, self.top, self.pixels.shape[1], self.pixels.shape[0]

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    def paint(self, canvas: np.ndarray, value: float) -> None:
        np.copyto(canvas[self.window], canvas.dtype.type(value), where=self.pixels)

    def to_mask(self, size: Size) -> np.ndarray:
        mask = np.zeros(size, bool)
        mask[self.window] = self.pixels
        return mask

    def parts(self) -> list['Region']:
        """Its connected pieces; pixels that share a corner are connected."""
        count, numbers, stats, _ = cv2.connectedComponentsWithStats(self.pixels.view(np.uint8))
        return [
            Region(self.top + y, self.left + x, numbers[y : y + height, x : x + width] == number)
            for number, (x, y, width, height, _) in enumerate(stats[1:count].tolist(), start=1)
        ]


def bounding_window(mask: np.ndarray) -> Window:
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return slice(top, top + height), slice(left, left + width)
