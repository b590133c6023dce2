"""Which of a mask's objects a prediction finds."""

from dataclasses import dataclass

import cv2
import numpy as np

SHORTEST = 8  # pixels; anything shorter is a speck, as JPEG leaves them around a mask


@dataclass(frozen=True)
class FoundObjects:
    """An object is a connected piece of the mask. Its length is its box's longer side."""

    objects: tuple[tuple[int, bool], ...] = ()  # each one's length, and whether it is found

    @classmethod
    def of(
        cls, predicted: np.ndarray, mask: np.ndarray, scored: np.ndarray | None = None
    ) -> 'FoundObjects':
        """Found means at least half covered, and at most half of the background around it.

        All are (H, W) bool. The second condition keeps a flood from finding everything.
        """
        count, numbers, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        covered = np.bincount(numbers[predicted & mask], minlength=count)[1:]
        corners, sides, areas = stats[1:, :2], stats[1:, 2:4], stats[1:, 4]
        lengths = sides.max(1)
        margins = lengths[:, None] // 2
        around = np.clip([corners - margins, corners + sides + margins], 0, mask.shape[::-1])
        background = ~mask if scored is None else ~mask & scored
        spilled = _count_in(background & predicted, around)
        found = (2 * covered >= areas) & (2 * spilled <= _count_in(background, around))
        kept = lengths >= SHORTEST
        return cls(tuple(zip(lengths[kept].tolist(), found[kept].tolist(), strict=True)))

    def summary(self) -> dict[str, float]:
        """``found`` and ``objects``, also by length in powers of two: ``found/64-127``."""
        groups: dict[str, list[bool]] = {}
        for length, found in sorted(self.objects):
            least = 2 ** (length.bit_length() - 1)
            for suffix in ('', f'/{least}-{2 * least - 1}'):
                groups.setdefault(suffix, []).append(found)
        summary: dict[str, float] = {}
        for suffix, own in groups.items():
            summary |= {f'found{suffix}': sum(own) / len(own), f'objects{suffix}': len(own)}
        return summary


def _count_in(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The true pixels in each box. ``boxes`` is (2, n, 2): both corners' x and y."""
    sums = cv2.integral(pixels.view(np.uint8))
    (left, top), (right, bottom) = boxes.transpose(0, 2, 1)
    return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
