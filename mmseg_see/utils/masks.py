"""Reads and writes masks and probability maps, whose values are labels and not light."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from PIL import Image

from .images import open_image
from .mask_values import IGNORED, are_indices, objects_in, threshold, values_in, values_in_patches

Color = tuple[int, int, int]
LOSSY_FORMATS = ('JPEG', 'MPO', 'WEBP', 'AVIF', 'HEIF')
FULL_INK = 252  # reducing a picture to a palette averages white with the greys next to it
# PASCAL VOC's colours: the bits of an index are dealt to red, green and blue in turn.
PALETTE = np.array(
    [
        [sum((index >> 3 * bit + band & 1) << 7 - bit for bit in range(3)) for band in range(3)]
        for index in range(256)
    ],
    np.uint8,
)


def class_palette(count: int) -> list[Color]:
    """Distinct colours for up to 256 indices, black first."""
    return [(red, green, blue) for red, green, blue in PALETTE[:count].tolist()]


def encode_class_map(labels: np.ndarray) -> bytes:
    """A palette PNG of (H, W) indices."""
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(PALETTE.tobytes())
    content = io.BytesIO()
    image.save(content, 'PNG', compress_level=1)
    return content.getvalue()


def read_grey(path: Path) -> np.ndarray:
    """(H, W) uint8, for predicted probability maps."""
    return grey_of(open_image(path))


def read_mask(path: Path) -> np.ndarray:
    """(H, W) bool: every object in a full mask, however it was saved."""
    return objects_in(read_labels(path))


def read_labels(path: Path) -> np.ndarray:
    """(H, W) indices: 0 is the background and 255 is ignored. Black and white give 0 and 1."""
    return labels_of(open_image(path))


def grey_of(image: Image.Image) -> np.ndarray:
    """(H, W) uint8. Deep files are scaled by their type's range, never by their contrast."""
    if not image.mode.startswith(('I', 'F')):
        return np.asarray(image if image.mode == 'L' else image.convert('L'))
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=1, neginf=0)
    top = values.max()
    white = 1 if image.mode == 'F' and top < 2 else 255 if top <= 255 else 65535
    return (values * (255 / white)).round().clip(0, 255).astype(np.uint8)


def ink_of(image: Image.Image) -> np.ndarray:
    """How strongly each pixel is marked: (H, W) uint8, 0 on black or transparent."""
    if image.mode.startswith(('I', 'F')) or image.mode in ('L', '1'):
        return grey_of(image)
    red, green, blue, alpha = cv2.split(np.asarray(image.convert('RGBA')))
    ink = np.maximum(np.maximum(red, green), blue)
    if alpha.min() == alpha.max():
        return ink
    solid = ink[alpha == alpha.max()]
    return alpha if solid.min() == solid.max() else np.minimum(ink, alpha)


def stored_values(image: Image.Image) -> np.ndarray:
    """(H, W): the numbers in the file, with no guess at what they mean."""
    if image.mode == '1':
        return (grey_of(image) > 0).view(np.uint8)
    if image.mode == 'P' or image.mode.startswith(('I', 'F')):
        values = np.asarray(image)
        if values.dtype.itemsize > 1:
            values = np.nan_to_num(values, posinf=0).astype(np.int64).clip(0, 2**24)
        return values.astype(np.uint8 if values.max() <= 255 else np.int32)
    return ink_of(image)


def has_class_palette(image: Image.Image) -> bool:
    palette = image.getpalette() if image.mode == 'P' else None
    return palette is not None and palette[:6] == PALETTE[:2].ravel().tolist()


def labels_of(image: Image.Image, class_count: int = 0, colors: Sequence[Color] = ()) -> np.ndarray:
    """As ``read_labels``. The number of classes and their colours settle doubtful files."""
    if image.format in LOSSY_FORMATS:
        return threshold(ink_of(image), lossy=True)
    if image.mode == 'P' and _is_read_by_index(image, class_count):
        return np.asarray(image)
    if image.mode == 'RGB' or (image.mode == 'RGBA' and np.asarray(image)[..., 3].all()):
        by_color = _labels_of_colors(image, class_count, colors)
        if by_color is not None:
            return by_color
    soft = image.mode == 'F' and (np.asarray(image) % 1).any()
    grey = ink_of(image) if soft or image.mode == 'P' else stored_values(image)
    values = values_in(grey)
    if not values.size or (class_count > 2 and (values[values != IGNORED] < class_count).all()):
        return grey
    if values.size == 1:
        return grey if values[0] < 64 else (grey > 0).view(np.uint8)
    if soft or not are_indices(grey, values):
        return threshold(grey if grey.dtype == np.uint8 or values[-1] < 2**15 else grey >> 8, False)
    if values[-1] > IGNORED:  # among so many objects, 255 is one more
        return np.where(grey == IGNORED, values[-1] + 1, grey)
    return grey


def _is_read_by_index(image: Image.Image, class_count: int) -> bool:
    """Not so if an editor made the palette, to save a black and white picture in few bytes."""
    if has_class_palette(image):
        return True
    indices, ink = np.asarray(image), ink_of(image)
    values = values_in(indices)
    if class_count > 2 and (values[values != IGNORED] < class_count).all():
        return True
    first = ink[indices == 0][:1]
    if first.size and first[0] > 128 and (ink.min() < 32 or (first[0] == 255 and not values.size)):
        return False  # the object's colour comes first
    if values.tolist() == [255] or np.array_equal(indices, ink):
        return False  # as good as a grey file
    if len(values) <= 1 or (ink.max() < FULL_INK and len(values) < 32):
        return True
    return _has_flat_colors(indices, len(np.unique(indices)))


def _labels_of_colors(
    image: Image.Image, class_count: int, colors: Sequence[Color]
) -> np.ndarray | None:
    """For a mask with one flat colour per class or object; None for any other."""
    rgb = image.convert('RGB')
    used = [cast(Color, color) for _, color in rgb.getcolors(255) or []]
    table = list(colors) or class_palette(256)
    is_listed = set(used) <= set(table)
    if all(len(set(color)) == 1 for color in used) and not (colors and used and is_listed):
        return None
    if class_count == 2 and len(used) <= 2 and not colors:
        return None  # whatever its colour, it is the one class
    packed = np.asarray(rgb) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    if not is_listed:
        if class_count > 2:
            raise ValueError(
                'is in colour, and its colours are not listed. Give a labelmap.txt with lines '
                'like crab:255,0,0 as --classes, or save the masks as indices'
            )
        if len(used) < 3 or packed.all() or not _has_flat_colors(packed, len(used)):
            return None
        table = sorted(used)
    labels = np.zeros(packed.shape, np.uint8)
    for red, green, blue in used:
        labels[packed == (red << 16 | green << 8 | blue)] = table.index((red, green, blue))
    return labels


def _has_flat_colors(packed: np.ndarray, count: int) -> bool:
    """A soft edge adds colours that form no patch."""
    return len(np.unique(values_in_patches(packed))) == count
