"""Image files of strokes: 0/1/2 codes, MMSeg's label maps, and painted colours."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageColor

from ...utils.errors import abridge
from ...utils.mask_values import is_mostly_unlabelled, is_thin, looks_like_codes, values_in
from ...utils.masks import LOSSY_FORMATS, ink_of, stored_values
from ..record import BACKGROUND, UNLABELLED

SAY_MASKS = "If these are full masks, say so: --pixels masks, or pixels='masks'."


def as_label_map(image: Image.Image) -> np.ndarray | None:
    """The values of a scribble in MMSeg's style: 0 background, k a class, 255 unlabelled."""
    if image.format in LOSSY_FORMATS or image.mode == '1':
        return None
    labels = stored_values(image)
    if labels.dtype != np.uint8 or not is_mostly_unlabelled(labels):
        return None
    if image.mode not in ('L', 'P') and not _is_grey(image):
        return None
    values = values_in(labels)
    # A black and white mask of a large object is mostly 255 too, but its background is wide.
    is_plain = len(values) > 1 and values[-2] < 128
    return labels if is_plain or is_thin(labels != UNLABELLED) else None


def holds_codes(image: Image.Image) -> bool:
    """Whether it is a 0/1/2 scribble, and not a map of two classes."""
    values = stored_values(image)
    return looks_like_codes(values) or (values.max() == 1 and is_thin(values > 0))


def from_codes(codes: np.ndarray) -> np.ndarray:
    """A label map from 0 unlabelled, 1 object and 2 background."""
    table = np.full(256, UNLABELLED, np.uint8)
    table[1:3] = 1, BACKGROUND
    return cv2.LUT(codes, table)


def read_codes(image: Image.Image, colors: Sequence[str]) -> np.ndarray:
    """0 unlabelled, 1 object, 2 background."""
    if colors:
        return _painted_codes(image, colors)
    codes = ink_of(image)
    if codes.max() > 2 and _has_codes_as_indices(image):
        codes = np.asarray(image)
    if codes.max() > 2:
        raise ValueError(_why_not_a_scribble(image, codes))
    if codes.max() == 1 and not is_thin(codes > 0):
        raise ValueError(f'a filled 0/1 region is a full mask, not a scribble. {SAY_MASKS}')
    return codes


def _has_codes_as_indices(image: Image.Image) -> bool:
    """Two grey palette entries are rather a black and white mask."""
    highest = np.asarray(image).max() if image.mode == 'P' else None
    return highest == 2 or (highest == 1 and not _is_grey(image))


def _is_grey(image: Image.Image) -> bool:
    return np.ptp(np.asarray(image.convert('RGB')), axis=2).max() < 32


def _why_not_a_scribble(image: Image.Image, ink: np.ndarray) -> str:
    if not _is_grey(image):
        return (
            'is in colour, but a scribble holds 0, 1 and 2. For painted strokes, name '
            "the object's and the background's colour, as in --colors red blue."
        )
    if ((ink > 32) & (ink < 224)).mean() < 0.05 and ink.max() >= 224 and not _is_mixed(ink):
        return f'is black and white like a full mask, not a 0/1/2 scribble. {SAY_MASKS}'
    strays = abridge(np.unique(ink[ink > 2]))
    return f'a scribble holds 0, 1 (object) and 2 (background), but this has {strays}. {SAY_MASKS}'


def _is_mixed(ink: np.ndarray) -> bool:
    return bool(((ink == 1) | (ink == 2)).sum() > (ink > 2).sum())


def _painted_codes(image: Image.Image, colors: Sequence[str]) -> np.ndarray:
    """Each pixel goes to the nearest of the two colours and the canvas."""
    rgba = np.asarray(image.convert('RGBA'))
    inks = [ImageColor.getrgb(color)[:3] for color in colors]
    canvases = [c for c in ((0, 0, 0), (255, 255, 255)) if c not in inks]
    distances = np.stack(
        [cv2.absdiff(rgba, np.array([*c, 0], float))[..., :3].max(2) for c in (*inks, *canvases)]
    )
    nearest, opaque = distances.argmin(0), rgba[..., 3] > 127
    codes = np.where(opaque & (nearest < 2) & (distances.min(0) < 100), nearest + 1, 0)
    # Antialiased rims are unlike all four, but they are thin.
    unknown = (opaque & (distances.min(0) >= 100)).astype(np.uint8)
    if cv2.erode(unknown, np.ones((3, 3), np.uint8)).sum() > 0.1 * (codes > 0).sum():
        found = '#' + bytes(np.median(rgba[unknown > 0], 0)[:3].astype('u1')).hex()
        raise ValueError(f'has strokes in {found}, which is neither {" nor ".join(colors)}')
    return codes.astype(np.uint8)
