"""Decodes an image file into upright pixels with their stored values."""

import re
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError, features

from . import tiff_pages
from .errors import InputError

Size = tuple[int, int]  # height, width

MAX_PIXELS = 250_000_000
TIFF_MAGICS = (b'II*\0', b'MM\0*', b'II+\0', b'MM\0+')
ANIMATED = 'is animated. Save each frame you need as a PNG of its own.'
PAST_LIMIT = f'is past the limit of {MAX_PIXELS // 10**6} megapixels.'
_opening = threading.Lock()


@dataclass(frozen=True)
class Decoded:
    # Where Pillow would lose bits or bands: (H, W, C), with alpha last if C is 2 or 4.
    pixels: Image.Image | np.ndarray
    size: Size
    format: str | None
    pages: int = 1


def decode(path: Path, draft: bool = False) -> Decoded:
    """Tells formats by content. With ``draft``, the pixels may be smaller than ``size``."""
    try:
        with path.open('rb') as file:
            head = file.read(64)
            file.seek(0)
            if head[:4] in TIFF_MAGICS:
                return _decode_tiff(path, file)
            if head[4:8] == b'ftyp' and b'avif' not in head and b'avis' not in head:
                return _decode_heif(path, file)
            if head[4:8] == b'ftyp' and 'avif' not in features.get_supported_modules():
                return _decode_avif(path, file.read())
            return _decode_common(path, file, head, draft)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f'{path}: its size {PAST_LIMIT}') from error
    except Exception as error:  # decoders raise a dozen types on damaged files
        raise InputError(f'{path}: not a readable image ({error}).') from error


def require_sane_size(source: object, size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(f'{source}: {size[1]} x {size[0]} pixels {PAST_LIMIT}')


def _open(file: IO[bytes], page: int = 0) -> Image.Image:
    """Pillow has one pixel limit for the process. It is ours only while a header is read."""
    with _opening:
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            image = Image.open(file)
            if page:
                image.seek(page)
            return image
        except UnidentifiedImageError:
            raise ValueError('unknown format') from None
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def _decode_common(path: Path, file: IO[bytes], head: bytes, draft: bool) -> Decoded:
    image = _open(file)
    size = image.height, image.width
    require_sane_size(path, size)
    is_jpeg = image.format in ('JPEG', 'MPO')  # an MPO's other frames are previews or depth
    if not is_jpeg and getattr(image, 'is_animated', False):
        raise InputError(f'{path}: {ANIMATED}')
    if draft and is_jpeg:  # still reads every coefficient, so it meets the same damage
        image.draft(image.mode, (1, 1))
    image.load()
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation in (5, 6, 7, 8):
        size = size[1], size[0]
    if image.format == 'PNG' and head[24] == 16 and image.mode in ('RGB', 'RGBA', 'LA'):
        file.seek(0)  # Pillow keeps only the high byte
        bgr: Any = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        return Decoded(_upright(bgr[..., [2, 1, 0, 3][: bgr.shape[2]]], orientation), size, 'PNG')
    ImageOps.exif_transpose(image, in_place=True)
    return Decoded(image, size, image.format)


def _upright(bands: np.ndarray, orientation: Any) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        bands = bands.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        bands = bands[:, ::-1]
    if orientation in (3, 4, 7, 8):
        bands = bands[::-1]
    return np.ascontiguousarray(bands)


def _decode_heif(path: Path, file: IO[bytes]) -> Decoded:
    try:
        import pillow_heif
    except ImportError as error:
        raise InputError(f'{path}: to read HEIC photos, pip install pillow-heif.') from error

    photos = pillow_heif.open_heif(file)  # lists no thumbnails or depth maps
    width, height = photos.size
    require_sane_size(path, (height, width))
    count = sum(photo.size[0] * photo.size[1] >= width * height for photo in photos)
    if count > 1:
        raise InputError(f'{path}: holds {count} photos. Save each as a file of its own.')
    image = photos.to_pillow()  # libheif has turned it; its EXIF tag only repeats that
    return Decoded(image, (image.height, image.width), 'HEIF')


def _decode_avif(path: Path, data: bytes) -> Decoded:
    """For a Pillow without AVIF: before 11.3, or from conda."""
    import imagecodecs

    if data[8:12] == b'avis':
        raise InputError(f'{path}: {ANIMATED}')
    bands = np.atleast_3d(imagecodecs.avif_decode(data, index=0))
    # libavif leaves these two boxes to its caller: quarter turns, and then a mirror.
    boxes = dict(
        re.findall(rb'\x00\x00\x00\x09(irot|imir)([\x00-\x03])', data.partition(b'mdat')[0])
    )
    bands = np.rot90(bands, ord(boxes.get(b'irot', b'\0')))
    if b'imir' in boxes:
        bands = np.flip(bands, ord(boxes[b'imir']) & 1)
    size = bands.shape[0], bands.shape[1]
    require_sane_size(path, size)  # libavif's own limit is close to ours
    return Decoded(np.ascontiguousarray(bands), size, 'AVIF')


def _decode_tiff(path: Path, file: IO[bytes]) -> Decoded:
    with tifffile.TiffFile(file) as tiff:
        pages = tiff_pages.picture_pages(path, tiff)
        page = pages[0]
        require_sane_size(path, (page.imagelength, page.imagewidth))
        if len(pages) == 1 and tiff_pages.suits_pillow(page):
            image = _load_tiff_page(file, page)
            return Decoded(image, (image.height, image.width), 'TIFF')
        bands = _upright(tiff_pages.read_bands(path, pages), page.tags.valueof('Orientation'))
    return Decoded(bands, (bands.shape[0], bands.shape[1]), 'TIFF', len(pages))


def _load_tiff_page(file: IO[bytes], page: Any) -> Image.Image:
    image = _open(file, page.index)
    # Left to allocate the pixels, Pillow would check its own limit again.
    image.im = Image.new(image.mode, (page.imagewidth, page.imagelength)).im
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return image
