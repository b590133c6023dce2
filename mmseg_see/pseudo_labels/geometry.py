"""Points and boxes from regions, by the paper's nine-block strategy (Fig. 4).

Pixels are (row, column). Regions are (H, W) bool.
"""

from collections.abc import Iterator
from itertools import pairwise, product

import cv2
import numpy as np

from ..utils.regions import Window, bounding_window


def blocks_of(window: Window, per_side: int) -> Iterator[Window]:
    def cuts(span: slice) -> list[slice]:
        length = span.stop - span.start
        edges = [span.start + round(length * i / per_side) for i in range(per_side + 1)]
        return [slice(*pair) for pair in pairwise(edges)]

    return product(cuts(window[0]), cuts(window[1]))


def distance_to(region: np.ndarray) -> np.ndarray:
    outside = (~region).view(np.uint8)
    return cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def pixel_per_block(
    allowed: np.ndarray, window: Window, per_side: int, merit: np.ndarray | None = None
) -> np.ndarray:
    """(n, 2): from each block, its allowed pixel of most merit, or nearest its centre."""
    picks = []
    for block in blocks_of(window, per_side):
        rows, columns = np.nonzero(allowed[block])
        if not rows.size:
            continue
        if merit is None:
            height, width = allowed[block].shape
            worth = -((rows - (height - 1) / 2) ** 2 + (columns - (width - 1) / 2) ** 2)
        else:
            worth = merit[block][rows, columns]
        best = worth.argmax()
        picks.append((block[0].start + rows[best], block[1].start + columns[best]))
    return np.reshape(picks, (-1, 2))


def spread_over(region: np.ndarray, per_side: int) -> np.ndarray:
    """Key pixels of a scribble: one from each block of its own bounding box."""
    return pixel_per_block(region, bounding_window(region), per_side)


def expansion_coefficients(unsure: np.ndarray, window: Window) -> np.ndarray:
    """C_e as [[top, left], [bottom, right]]: the unsure share of each outer third."""
    inside = unsure[window]
    rows, columns = (max(1, round(length / 3)) for length in inside.shape)
    return np.array(
        [
            [inside[:rows].mean(), inside[:, :columns].mean()],
            [inside[-rows:].mean(), inside[:, -columns:].mean()],
        ]
    )


def expanded_box(window: Window, coefficients: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Each side grown by its coefficient times a block, as (2, 2) x, y fractions."""
    box = np.array([[span.start for span in window], [span.stop for span in window]])
    grown = box + [[-1], [1]] * coefficients * (box[1] - box[0]) / 3
    return np.clip(grown / size, 0, 1)[:, ::-1]


def components(region: np.ndarray, connectivity: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """A map of component numbers (0 outside), and the area of each number."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(
        region.view(np.uint8), connectivity=connectivity
    )
    return numbers, stats[:, cv2.CC_STAT_AREA]


def grown(region: np.ndarray, pixels: int = 1) -> np.ndarray:
    square = np.ones((2 * pixels + 1,) * 2, np.uint8)
    return cv2.dilate(region.view(np.uint8), square).view(bool)
