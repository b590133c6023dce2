"""The one reader and writer of images."""

import warnings
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError

from .errors import InputError
from .files import atomic_path

Size = tuple[int, int]  # height, width

IMAGE_SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.tif', '.tiff', '.webp', '.gif')
MAX_PIXELS = 250_000_000
ASPECT_TOLERANCE = 0.03

# Pillow refuses twice its limit and warns above it; ours is checked in open_image.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings('ignore', message='Corrupt EXIF data', module='PIL')


def open_image(path: Path) -> Image.Image:
    """Decode a file, turned upright by its EXIF tag."""
    try:
        try:
            image: Image.Image = Image.open(path)
        except UnidentifiedImageError:
            if path.suffix.lower() not in ('.tif', '.tiff'):
                raise
            return _open_unusual_tiff(path)
        with image:
            require_sane_size(path, (image.height, image.width))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
        return image
    except InputError:
        raise
    except Exception as error:  # decoders raise a dozen types on damaged files
        raise InputError(f'{path}: not a readable image ({error}).') from error


def _open_unusual_tiff(path: Path) -> Image.Image:
    # CVC-ClinicDB tags its colour frames as grey, which Pillow cannot open.
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        require_sane_size(path, (page.imagelength, page.imagewidth))
        return Image.fromarray(page.asarray())


def require_sane_size(source: object, size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(
            f'{source}: {size[1]} x {size[0]} pixels is past the limit of '
            f'{MAX_PIXELS // 10**6} megapixels.'
        )


def read_rgb(path: Path) -> np.ndarray:
    """(H, W, 3) uint8."""
    image = _to_eight_bits(open_image(path))
    return np.asarray(image if image.mode == 'RGB' else image.convert('RGB'))


def _to_eight_bits(image: Image.Image) -> Image.Image:
    if not image.mode.startswith(('I', 'F')):
        return image
    values = np.asarray(image, dtype=np.float32)
    peak = float(values.max())
    # Cameras store 10 to 14 bits in 16-bit files: scale by the depth in use.
    depth = max(8, int(peak).bit_length())
    white = 1.0 if image.mode == 'F' and peak <= 1 else 2.0**depth - 1
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype('u1'))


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


def write_image(path: Path, array: np.ndarray) -> None:
    """Write a bool mask (as 0/255), a grey map or an RGB image."""
    if array.dtype == bool:
        array = array.astype(np.uint8) * 255
    elif array.ndim == 3:
        array = cv2.cvtColor(array, cv2.COLOR_RGB2BGR)
    with atomic_path(path) as partial:
        partial.write_bytes(cv2.imencode(path.suffix, array)[1].tobytes())
