"""Makes a mask whole: without specks and pinholes, and true to every click."""

import numpy as np

from ..annotations.record import to_pixels
from ..utils.images import size_of
from .geometry import components

SPECK = 0.03  # of the largest piece's area
PINHOLE = 0.01  # of the object's area
CLICK_REACH = 0.25  # of the side of a square as large as the object


def tidied(mask: np.ndarray, marks: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Drop small unmarked pieces, and fill small holes whose pixels are all ``free``.

    Nothing is eroded, so legs and leaves stay however thin they are.
    """
    numbers, areas = components(mask)
    if len(areas) > 2:
        kept = areas >= SPECK * areas[1:].max()
        kept[numbers[marks]] = True
        mask = mask & kept[numbers]
    outside = np.pad(~mask, 1, constant_values=True)
    numbers, areas = components(outside, connectivity=4)
    if len(areas) > 2:
        filled = areas < PINHOLE * np.count_nonzero(mask)
        filled[numbers[0, 0]] = filled[numbers[1:-1, 1:-1][~free]] = False
        mask = mask | filled[numbers[1:-1, 1:-1]]
    return mask


def obeying_clicks(belief: np.ndarray, on_object: np.ndarray, elsewhere: np.ndarray) -> np.ndarray:
    """Bend the probability map around each click that it gets wrong."""
    size = size_of(belief)
    pixels = [to_pixels(points, size) for points in (elsewhere, on_object)]
    usual_reach = max(2.0, CLICK_REACH * np.count_nonzero(belief >= 0.5) ** 0.5)
    for wanted, (ours, opposite) in enumerate((pixels, pixels[::-1])):
        for row, column in ours.tolist():
            near = belief[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] >= 0.5
            if not near.any() if wanted else near.mean() > 0.5:
                gap = np.linalg.norm(opposite - (row, column), axis=1).min(initial=np.inf)
                reach = max(1.0, min(usual_reach, gap / 2))
                rows, columns = np.ogrid[-row : size[0] - row, -column : size[1] - column]
                pull = np.exp2(-(rows**2 + columns**2) / reach**2).astype(np.float32)
                belief = belief + pull * (wanted - belief)
    return belief
