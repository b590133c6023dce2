"""Annotations that are image files: scribbles, painted strokes and full masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor

from ...utils import images
from ...utils.errors import InputError, abridge
from ...utils.images import Size
from ...utils.masks import ink_of, read_mask
from ..drawing import blaming
from ..options import ReadOptions
from ..record import BACKGROUND, FOREGROUND, UNLABELLED, Annotation

SCRIBBLE_VALUES = np.array([UNLABELLED, FOREGROUND, BACKGROUND], np.uint8)
WIDEST_STROKE = 0.12  # of the image's shorter side
SAY_MASKS = "If these are full masks, say so: --pixels masks, or pixels='masks'."


@dataclass(frozen=True)
class PixelFile:
    path: Path
    stem: str
    marked_path: Path | None = None  # converted S-DUTS: 255 on any stroke
    image_names: Sequence[str] = ()

    @property
    def source(self) -> str:
        return str(self.path)

    def read(self, size: Size, options: ReadOptions) -> Annotation:
        with blaming(self.path):
            if options.pixels == 'masks':
                mask = read_mask(self.path)
                images.require_same_aspect(self.path, images.size_of(mask), size)
                return Annotation(mask=mask)
            codes = self._read_codes(options)
            images.require_same_aspect(self.path, images.size_of(codes), size)
            return Annotation(strokes=SCRIBBLE_VALUES[codes] if codes.any() else None)

    def _read_codes(self, options: ReadOptions) -> np.ndarray:
        """0 unlabelled, 1 foreground, 2 background."""
        if self.marked_path is not None:
            on_object, marked = map(read_mask, (self.path, self.marked_path))
            return np.where(on_object, 1, 2 * marked).astype(np.uint8)
        image = images.open_image(self.path)
        if options.colors:
            return _painted_codes(image, options.colors)
        codes = ink_of(image)
        if codes.max() > 2 and _has_codes_as_indices(image):
            codes = np.asarray(image)
        if codes.max() > 2:
            raise InputError(f'{self.path}: {_why_not_a_scribble(image, codes)}')
        if codes.max() == 1 and _widest(codes) > WIDEST_STROKE * min(codes.shape):
            raise InputError(
                f'{self.path}: a filled 0/1 region is a full mask, not a scribble. ' + SAY_MASKS
            )
        return codes


def _has_codes_as_indices(image: Image.Image) -> bool:
    """Two grey palette entries are rather a black and white mask."""
    highest = np.asarray(image).max() if image.mode == 'P' else None
    return highest == 2 or (highest == 1 and not _is_grey(image))


def _widest(region: np.ndarray) -> float:
    return 2 * float(cv2.distanceTransform(region, cv2.DIST_L2, 3).max())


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
    return f'a scribble holds 0, 1 (object) and 2 (background), but this has {strays}.'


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
