"""The weighted F-measure (Margolin et al., CVPR 2014), with beta 1."""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from .measures import EPS, normalised_levels

BLUR_SIZE, BLUR_SIGMA = 7, 5
HALVING_DISTANCE = 5


def weighted_f(prediction: np.ndarray, mask: np.ndarray) -> float:
    """``prediction`` is (H, W) uint8 and ``mask`` (H, W) bool."""
    if not mask.any():
        return 0.0
    values = normalised_levels(prediction.min(), prediction.max()).astype(np.float32)
    scores = cv2.LUT(prediction, values)

    # Misses count for less beside pixels that were found. Only the object's
    # surroundings reach it through the blur.
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    reach = BLUR_SIZE // 2
    near = np.s_[
        max(0, top - reach) : top + height + reach, max(0, left - reach) : left + width + reach
    ]
    inside, error = mask[near], 1 - scores[near]
    rows, columns = distance_transform_edt(~inside, return_distances=False, return_indices=True)
    blurred = cv2.GaussianBlur(
        error[rows, columns], (BLUR_SIZE, BLUR_SIZE), BLUR_SIGMA, borderType=cv2.BORDER_CONSTANT
    )
    missed = np.minimum(error, blurred)[inside].sum(dtype=np.float64)

    # False alarms count for more the farther they are from the object.
    outside = ~mask
    distance = cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    nearness = np.exp2(np.maximum(distance / -HALVING_DISTANCE, -60))
    false = (scores * (2 - nearness) * outside).sum(dtype=np.float64)

    area = np.count_nonzero(mask)
    recall, precision = (1 - missed / area, (area - missed) / (area - missed + false + EPS))
    return float(2 * recall * precision / (recall + precision + EPS))
