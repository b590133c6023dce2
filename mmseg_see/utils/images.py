"""The one reader and writer of images."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from . import tones
from .decoding import MAX_PIXELS as MAX_PIXELS
from .decoding import Size as Size
from .decoding import decode
from .decoding import require_sane_size as require_sane_size
from .errors import InputError
from .files import write_atomically

IMAGE_SUFFIXES = (
    *('.jpg', '.jpeg', '.jfif', '.png', '.bmp', '.tif', '.tiff', '.webp', '.gif'),
    *('.heic', '.heif', '.avif'),
)
ASPECT_TOLERANCE = 0.03


def read_rgb(path: Path) -> np.ndarray:
    """(H, W, 3) uint8, upright, with deep and transparent pixels made visible."""
    decoded = decode(path)
    bands = decoded.pixels
    if isinstance(bands, Image.Image):
        bands = _bands_of(path, bands)
    colours, alpha = _in_eight_bits(bands)
    rgb = colours if colours.shape[2] == 3 else cv2.cvtColor(colours, cv2.COLOR_GRAY2RGB)
    if alpha is None:
        return rgb
    rgb = np.ascontiguousarray(rgb)
    if decoded.format == 'TIFF' and not tones.is_transparency(alpha, rgb):
        return rgb
    return tones.on_contrasting_ground(rgb, alpha)


def read_size(path: Path) -> Size:
    """Of what ``read_rgb`` returns. Decodes the whole file, so it raises when that would."""
    decoded = decode(path, draft=True)
    if isinstance(decoded.pixels, Image.Image):
        _bands_of(path, decoded.pixels.crop((0, 0, 1, 1)))
    return decoded.size


def open_image(path: Path) -> Image.Image:
    """One upright page with its stored values, for masks and strokes.

    Pillow has no mode for deep colour, so that alone is scaled, if it exceeds 255.
    """
    decoded = decode(path)
    if decoded.pages > 1:
        raise InputError(f'{path}: has {decoded.pages} pages. Save it as a single page.')
    pixels = decoded.pixels
    image = pixels if isinstance(pixels, Image.Image) else _image_of(pixels)
    image.format = decoded.format
    return image


def _bands_of(path: Path, image: Image.Image) -> np.ndarray:
    if image.mode.startswith(('I', 'F')):
        return np.asarray(image)[..., None]
    transparent = image.mode in ('RGBA', 'RGBa', 'LA', 'PA') or 'transparency' in image.info
    mode = 'RGBA' if transparent else 'RGB'
    try:
        return np.asarray(image if image.mode == mode else image.convert(mode))
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f'{path}: not a readable image ({error}).') from error


def _image_of(bands: np.ndarray) -> Image.Image:
    if bands.shape[2] == 1:
        values = bands[..., 0]
        if values.dtype not in (np.uint8, np.uint16):
            whole = values.dtype.kind != 'f' and -(2**31) <= values.min() <= values.max() < 2**31
            values = values.astype(np.int32 if whole else np.float32)
        return Image.fromarray(values)
    colours, alpha = _in_eight_bits(bands)
    stored = bands[..., : colours.shape[2]]
    if bands.dtype.kind != 'f' and stored.min() >= 0 and stored.max() <= 255:
        colours = stored.astype(np.uint8)
    return Image.fromarray(colours if alpha is None else np.dstack([colours, alpha]))


def _in_eight_bits(bands: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """(H, W, 1 or 3) colours, and (H, W) alpha if there is one."""
    if bands.shape[2] in (1, 3):
        return tones.to_eight_bits(bands), None
    alpha = np.ascontiguousarray(bands[..., -1])
    if alpha.dtype != np.uint8:
        alpha = np.nan_to_num(alpha.astype(np.float32)).clip(0)
        alpha = (alpha / (alpha.max() or 1) * 255).round().astype(np.uint8)
    return tones.to_eight_bits(bands[..., :-1]), alpha


def require_same_aspect(source: object, size: Size, image_size: Size) -> None:
    """Sizes may differ, as in NC4K; shapes may not."""
    ratio = size[0] * image_size[1] / (size[1] * image_size[0])
    a_few_pixels = max(abs(a - b) for a, b in zip(size, image_size, strict=True)) <= 4
    if abs(ratio - 1) > ASPECT_TOLERANCE and not a_few_pixels:
        raise InputError(
            f'{source}: made for {size[1]} x {size[0]} pixels, but its image is '
            f'{image_size[1]} x {image_size[0]}, another aspect ratio.'
        )


def size_of(array: np.ndarray) -> Size:
    return array.shape[0], array.shape[1]


def resize(array: np.ndarray, size: Size) -> np.ndarray:
    """Bilinear, as MMSeg's ``Resize`` feeds the student."""
    return cv2.resize(array, size[::-1], interpolation=cv2.INTER_LINEAR)


def resize_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    """Nearest neighbour by pixel centres, for bool or uint8 maps."""
    resized = cv2.resize(labels.astype(np.uint8), size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return resized.astype(labels.dtype, copy=False)


def encode_image(array: np.ndarray, suffix: str) -> bytes:
    """A bool mask (as 0/255), a grey map or an RGB image, as a file such as ``.png``."""
    if array.dtype == bool:
        array = array.astype(np.uint8) * 255
    elif array.ndim == 3:
        array = cv2.cvtColor(array, cv2.COLOR_RGB2BGR)
    encoded, data = cv2.imencode(suffix, array)
    if not encoded:  # JPEG and WebP limit the sides
        raise InputError(f'{array.shape[1]} x {array.shape[0]} pixels do not fit a {suffix} file.')
    return data.tobytes()


def write_image(path: Path, array: np.ndarray) -> None:
    write_atomically(path, encode_image(array, path.suffix))
