"""Which pages and bands of a TIFF are its picture."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from .errors import InputError

GREY_OR_RGB = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
ALPHA_TAGS = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)


def picture_pages(path: Path, tiff: tifffile.TiffFile) -> list[Any]:
    """One page, or three that are its colours; no thumbnails, pyramid levels or masks."""
    pages: list[Any] = list(tiff.pages)
    if not pages:
        raise ValueError('no pages')
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
    largest = max(pages, key=lambda page: page.imagewidth * page.imagelength)
    pages = [page for page in pages if not _is_preview(page, largest)]
    # ImageJ may describe a whole stack in its first page.
    count = max(len(pages) * largest.imagedepth, (tiff.imagej_metadata or {}).get('images', 1))
    alike = all(page.shape == largest.shape and page.dtype == largest.dtype for page in pages)
    are_colours = count == len(pages) == 3 and alike and largest.ndim == 2
    if count > 1 and not are_colours:
        raise InputError(
            f'{path}: has {count} pages. Save each page as a file of its own, or convert '
            'them to one grey or RGB image.'
        )
    return pages


def _is_preview(page: Any, full: Any) -> bool:
    """Not all writers flag one."""
    scale = page.imagewidth / full.imagewidth
    return scale < 0.6 and abs(page.imagelength - scale * full.imagelength) <= 2


def _has_alpha(page: Any) -> bool:
    return any(extra in ALPHA_TAGS for extra in page.extrasamples)


def suits_pillow(page: Any) -> bool:
    """Pillow knows palettes, CMYK and the like; tifffile knows depths and bands."""
    if page.photometric not in GREY_OR_RGB:
        return page.samplesperpixel > 1 or page.bitspersample <= 8
    # CVC-ClinicDB tags its colour frames as grey, which Pillow cannot open.
    expected = 3 if page.photometric == tifffile.PHOTOMETRIC.RGB else 1
    plain = page.samplesperpixel == expected or page.extrasamples == ALPHA_TAGS[:1]
    return plain and page.dtype in (np.uint8, np.bool_)


def read_bands(path: Path, pages: list[Any]) -> np.ndarray:
    """(H, W, C) as stored. A second or fourth band is tagged as alpha."""
    _require_usable_bands(path, pages[0])
    bands = np.dstack([_bands_of(page) for page in pages])
    return bands[..., :3] if bands.shape[2] == 4 and not _has_alpha(pages[0]) else bands


def _require_usable_bands(path: Path, page: Any) -> None:
    count = page.samplesperpixel
    is_rgb = page.photometric == tifffile.PHOTOMETRIC.RGB or page.dtype == np.uint8
    if not (count in (1, 3) or (count == 2 and _has_alpha(page)) or (count == 4 and is_rgb)):
        raise InputError(
            f'{path}: has {count} bands. Convert it to one band (grey) or three (RGB).'
        )
    if page.dtype is None or page.dtype.kind not in 'buif':
        raise InputError(f'{path}: holds {page.dtype} values. Convert it to integers or floats.')


def _bands_of(page: Any) -> np.ndarray:
    values = page.asarray()
    return np.moveaxis(values, 0, -1) if page.axes.startswith('S') else values
