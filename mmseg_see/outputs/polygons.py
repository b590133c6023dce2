"""An object's outline, for formats that want polygons."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..utils.regions import Region

FEWEST_POINTS = 5  # readers take four for a turned box
BEND = (0.01, 0.003)  # keeps a bridge off the pixels' centres, which would count as inside


def outlines_of(region: Region) -> list[np.ndarray]:
    """(n, 2) x, y through the centres of the rim's pixels; one per piece and per hole."""
    found, _ = cv2.findContours(
        region.pixels.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    return [outline[:, 0] + (region.left + 0.5, region.top + 0.5) for outline in found]


def as_one_polygon(outlines: list[np.ndarray]) -> np.ndarray:
    """Join them by the shortest bridges, each walked there and back so that it has no area."""
    polygon, *others = sorted(outlines, key=len, reverse=True)
    for other in others:
        distances, nearest = KDTree(polygon).query(other)
        theirs = int(distances.argmin())
        ours = nearest[theirs]
        loop = np.vstack([other[theirs:], other[: theirs + 1]])
        middle = (polygon[ours] + other[theirs]) / 2 + BEND
        polygon = np.vstack([polygon[: ours + 1], middle, loop, middle, polygon[ours:]])
    while len(polygon) < FEWEST_POINTS:
        polygon = np.vstack([polygon, (polygon[-1] + polygon[0]) / 2])
    return polygon
