"""Reads masks and probability maps, whose values are labels and not light."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from .errors import InputError, abridge
from .images import _to_eight_bits, open_image


def read_grey(path: Path) -> np.ndarray:
    """(H, W) uint8, for predicted probability maps."""
    return np.asarray(_to_eight_bits(open_image(path)).convert('L'))


def ink_of(image: Image.Image) -> np.ndarray:
    """How strongly each pixel is marked: (H, W) uint8, 0 on black or transparent."""
    image = _to_eight_bits(image)
    if image.mode in ('L', '1'):
        return np.asarray(image.convert('L'))
    red, green, blue, alpha = cv2.split(np.asarray(image.convert('RGBA')))
    ink = np.maximum(np.maximum(red, green), blue)
    if alpha.min() == alpha.max():
        return ink
    solid = ink[alpha == alpha.max()]
    return alpha if solid.min() == solid.max() else np.minimum(ink, alpha)


def read_mask(path: Path) -> np.ndarray:
    """(H, W) bool: the object in a full mask, however it was saved."""
    image = open_image(path)
    ink = ink_of(image)
    counts = cv2.calcHist([ink], [0], None, [256], [0, 256]).ravel()
    levels = np.flatnonzero(counts[1:]) + 1
    lossy = image.format in ('JPEG', 'MPO', 'WEBP')
    if levels.tolist() == [1, 255] and not lossy:
        raise InputError(
            f'{path}: holds 0, 1 and 255, so either 1 or 255 may be the object. '
            'Save it with two values.'
        )
    if not levels.size or levels[-1] >= 200 or (lossy and levels[-1] < 32):
        return ink > 128
    if levels.tolist() in ([1, 2], [2]):
        raise InputError(f'{path}: holds 0/1/2, so it is a scribble and not a full mask.')
    if levels.size == 1 or levels[-1] >= 64:
        return ink > levels[-1] // 2
    raise InputError(
        f'{path}: a mask needs one value for the object, but this one holds {abridge(levels)}.'
    )
