"""M, F, E, S, Dice and IoU of one prediction, as PySODMetrics defines them.

A prediction has 256 levels, so all but the weighted F follow from counting how often
each level meets the object and the background: one pass over the pixels.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..utils.mask_values import IGNORED
from ..utils.regions import Region

EPS = float(np.spacing(1))
BETA_SQUARED = 0.3
BAND = 0.02  # of the image's diagonal, for Boundary IoU
EXACT_COUNT = 2**24  # OpenCV counts in float32


class Measures(NamedTuple):
    """Curves have one value per threshold, from 255 down to 0."""

    mae: float
    structure: float
    adaptive_f: float
    adaptive_e: float
    precision: np.ndarray
    recall: np.ndarray
    f: np.ndarray
    e: np.ndarray
    dice: np.ndarray
    iou: np.ndarray


def normalised_levels(lowest: int, highest: int) -> np.ndarray:
    """What each of the 256 levels is worth once the map is stretched to 0..1."""
    levels = np.arange(256) / 255
    if highest == lowest:
        return levels
    return ((levels - levels[lowest]) / (levels[highest] - levels[lowest])).clip(0, 1)


def measure(prediction: np.ndarray, mask: np.ndarray, scored: np.ndarray | None = None) -> Measures:
    """``prediction`` is (H, W) uint8; ``mask`` and the pixels that are ``scored``, (H, W) bool."""
    kinds = mask.view(np.uint8)
    if scored is not None:
        kinds = np.where(scored, kinds, np.uint8(2))  # which is past the histogram's range
    quadrants = [_count(prediction[part], kinds[part]) for part in _quadrants(mask)]
    counts = np.sum(quadrants, axis=0)  # (2, 256): background, object
    present = np.flatnonzero(counts.sum(0))
    values = normalised_levels(present[0], present[-1])
    area, total = counts[1].sum(), counts.sum()

    bins = (values * 255).astype(np.uint8)
    false, true = (np.bincount(bins, row, 256)[::-1].cumsum() for row in counts)
    adaptive = values >= min(2 * (counts.sum(0) @ values) / total, 1)
    false, true = (np.append(false, counts[0] @ adaptive), np.append(true, counts[1] @ adaptive))

    precision, recall = _ratio(true, true + false), _ratio(true, area)
    f = _ratio((1 + BETA_SQUARED) * precision * recall, BETA_SQUARED * precision + recall)
    e = _enhanced_alignment(true, false, area, total)
    return Measures(
        mae=(counts[0] @ values + counts[1] @ (1 - values)) / total,
        structure=_structure(counts, quadrants, values),
        adaptive_f=f[-1],
        adaptive_e=e[-1],
        precision=precision[:-1],
        recall=recall[:-1],
        f=f[:-1],
        e=e[:-1],
        dice=_ratio(2 * true, true + false + area)[:-1],
        iou=_ratio(true, false + area)[:-1],
    )


def mask_iou(first: np.ndarray, second: np.ndarray) -> float:
    """Of two bool masks; 1 if both are empty."""
    union = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / union if union else 1.0


def label_iou(found: np.ndarray, labels: np.ndarray) -> float:
    """Of the objects in two label maps; a pixel is shared if its class is right."""
    either = ((found > 0) | (labels > 0)) & (labels != IGNORED)
    return float((found == labels)[either].mean()) if either.any() else 1.0


def boundary_iou(first: np.ndarray, second: np.ndarray) -> float:
    """Boundary IoU (Cheng et al., CVPR 2021) of two bool masks; 1 if both are empty."""
    return mask_iou(_inner_band(first), _inner_band(second))


def _inner_band(mask: np.ndarray) -> np.ndarray:
    """The mask's pixels near its outline. The image's edge is outline too."""
    band = np.zeros(mask.shape, bool)
    if region := Region.of(mask):
        padded = np.pad(region.pixels, 1).view(np.uint8)
        # The chessboard distance equals the paper's repeated 3 x 3 erosion, in one pass.
        depth = cv2.distanceTransform(padded, cv2.DIST_C, 3)[1:-1, 1:-1]
        width = max(1, round(BAND * math.hypot(*mask.shape)))
        band[region.window] = region.pixels & (depth <= width)
    return band


def _ratio(numerator: np.ndarray, denominator: np.ndarray | float) -> np.ndarray:
    return numerator / np.where(denominator == 0, 1, denominator)


def _count(prediction: np.ndarray, mask: np.ndarray) -> np.ndarray:
    counts = np.zeros((2, 256))
    rows = max(1, EXACT_COUNT // max(1, mask.shape[1]))
    for top in range(0, len(mask) if mask.size else 0, rows):
        band = [mask[top : top + rows], prediction[top : top + rows]]
        counts += cv2.calcHist(band, [0, 1], None, [2, 256], [0, 2, 0, 256])
    return counts


def _quadrants(mask: np.ndarray) -> list[tuple[slice, slice]]:
    """The four parts around the object's centroid."""
    cuts = []
    for axis in (1, 0):
        profile = cv2.reduce(mask.view(np.uint8), axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
        centre = float(profile @ np.arange(len(profile)) / max(1, profile.sum()))
        cuts.append((slice(round(centre) + 1), slice(round(centre) + 1, None)))
    return [(rows, columns) for rows in cuts[0] for columns in cuts[1]]


def _enhanced_alignment(
    true: np.ndarray, false: np.ndarray, area: float, total: float
) -> np.ndarray:
    """The E-measure (Fan et al., IJCAI 2018), from the four kinds of pixel."""
    predicted = true + false
    if area in (0, total):
        return (predicted if area else total - predicted) / (total - 1 + EPS)
    kinds = {(1, 1): true, (1, 0): false, (0, 1): area - true, (0, 0): total - area - false}
    score = np.zeros_like(true)
    for (said, truth), count in kinds.items():
        a, b = said - predicted / total, truth - area / total
        score += count * (2 * a * b / (a**2 + b**2 + EPS) + 1) ** 2 / 4
    return score / (total - 1 + EPS)


def _structure(counts: np.ndarray, quadrants: list[np.ndarray], values: np.ndarray) -> float:
    """The S-measure (Fan et al., ICCV 2017), with alpha one half."""
    area, total = counts[1].sum(), counts.sum()
    if area in (0, total):
        mean = counts.sum(0) @ values / total
        return mean if area else 1 - mean
    by_object = sum(
        row.sum() * _uniformity(row, closeness)
        for row, closeness in zip(counts, (1 - values, values), strict=True)
    )
    by_region = sum(part.sum() * _similarity(part, values) for part in quadrants if part.any())
    return max(0.0, (by_object + by_region) / total / 2)


def _mean(counts: np.ndarray, values: np.ndarray) -> float:
    """Exact for a constant region, whose variance must then be exactly 0."""
    first = values[counts.argmax()]
    return first + counts @ (values - first) / counts.sum()


def _uniformity(counts: np.ndarray, values: np.ndarray) -> float:
    mean = _mean(counts, values)
    deviation = np.sqrt(counts @ (values - mean) ** 2 / max(1, counts.sum() - 1))
    return 2 * mean / (mean**2 + 1 + deviation + EPS)


def _similarity(counts: np.ndarray, values: np.ndarray) -> float:
    total = counts.sum()
    x, y = _mean(counts.sum(0), values), counts[1].sum() / total
    degrees = total - 1 + EPS
    variances = (counts.sum(0) @ (values - x) ** 2 + total * y * (1 - y)) / degrees
    covariance = ((1 - y) * counts[1] - y * counts[0]) @ (values - x) / degrees
    agreement, scale = 4 * x * y * covariance, (x**2 + y**2) * variances
    return agreement / (scale + EPS) if agreement else float(scale == 0)
