"""Tells from a mask's values whether they are indices, shades of one object, or strokes."""

import cv2
import numpy as np

IGNORED = 255
WIDEST_STROKE = 0.12  # of the image's shorter side


def values_in(labels: np.ndarray) -> np.ndarray:
    """The values that occur, in order, without 0."""
    if labels.dtype != np.uint8:
        return np.unique(labels[labels != 0])
    return np.flatnonzero(cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel()[1:]) + 1


def objects_in(labels: np.ndarray) -> np.ndarray:
    return (labels != 0) & (labels != IGNORED)


def are_indices(grey: np.ndarray, values: np.ndarray) -> bool:
    """Whether several values in a lossless file number things, rather than shade one object."""
    top = values[-1]
    if top < 64 or values.tolist() == [1, IGNORED]:
        return True
    if top == 255 and _are_even_shades(values):
        return False
    if len(values) == 2 and top >= 200 and grey.all():  # dark grey on light grey
        return False
    dark = (grey > 0) & (grey <= top // 2)  # which a threshold would lose
    if len(values) <= 4 and values[-2] < 32 and dark.sum() >= (grey == top).sum():
        return True  # a few classes, however thin, with a rim to ignore
    in_patches = values_in_patches(grey, dark)
    # Noise has many values that form no patch, even where it has one that does.
    is_clean = len(np.unique(in_patches)) >= 0.75 * np.count_nonzero(values <= top // 2)
    return bool(is_clean and in_patches.size > 0.5 * np.count_nonzero(dark))


def values_in_patches(values: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
    """Of the pixels that equal their neighbours below and to the right, as soft edges do not."""
    corner = values[:-1, :-1]
    flat = (corner == values[1:, :-1]) & (corner == values[:-1, 1:])
    return corner[flat if where is None else flat & where[:-1, :-1]]


def _are_even_shades(values: np.ndarray) -> bool:
    """As in a trimap, or in PASCAL-S, whose greys count the votes of up to 12 people."""
    steps = 255 / np.arange(2, 13)[:, None]
    return bool((np.abs(values - (values / steps).round() * steps) < 1).all(1).any())


def threshold(grey: np.ndarray, lossy: bool) -> np.ndarray:
    """The object in a mask with noise or soft edges, as 0 and 1."""
    top = int(grey.max())
    return (grey > (128 if top >= 200 or (lossy and top < 32) else top // 2)).view(np.uint8)


def width_of(region: np.ndarray) -> float:
    """Of a bool map at its widest."""
    return 2 * float(cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 3).max())


def is_thin(region: np.ndarray) -> bool:
    return width_of(region) <= WIDEST_STROKE * min(region.shape)


def is_mostly_unlabelled(labels: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(labels == IGNORED) >= labels.size)


def looks_like_codes(labels: np.ndarray) -> bool:
    """Whether it holds thin marks of 1 and lines or dots of 2, as a 0/1/2 scribble does."""
    if labels.max() != 2 or not is_thin(labels > 0):
        return False
    depth = cv2.distanceTransform((labels == 2).view(np.uint8), cv2.DIST_L2, 3)[labels == 2]
    width = 2 * depth.max()
    is_line = depth.size > 3 * width**2 and depth.max() < 2.5 * depth.mean()  # of one width
    return bool(is_line or width < max(5, min(labels.shape) / 60))


def looks_like_label_strokes(values: np.ndarray) -> bool:
    """Whether it holds thin strokes of classes on 255, as a scribble in MMSeg's style does."""
    if not is_mostly_unlabelled(values):
        return False
    return len(values_in(values)) > 1 and is_thin(values != IGNORED) and values_in(values)[-2] < 128
