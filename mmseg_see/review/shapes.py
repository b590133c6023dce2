"""An image's objects and marks as the pages draw them. Coordinates are the image's pixels."""

import base64
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ..annotations.work import Work
from ..segmentation import Segmentation
from ..utils.images import encode_image
from ..utils.regions import Region


def shapes_of(found: Segmentation, work: Work, doubt: np.ndarray | None) -> dict[str, Any]:
    """``doubt`` is 0 to 1, at any size."""
    objects = [
        {
            'label': found.class_names[item.category],
            'area': item.region.area,
            'box': item.region.box,
            'outline': outline_of(item.region),
        }
        for item in found.objects
    ]
    marks = [
        _marks(piece.label, piece.clicks, piece.strokes) | {'box': piece.box, 'seed': piece.seed}
        for piece in work.pieces
        if piece.mask is None
    ]
    marks.append(_marks(None, work.background_clicks, work.background))
    return {'size': found.size, 'objects': objects, 'marks': marks, 'doubt': _glow(doubt)}


def outline_of(region: Region | None) -> list[list[int]]:
    """Rings of x, y, x, y, ... along the pixels' edges, to be filled by the even-odd rule."""
    if region is None:
        return []
    # OpenCV follows pixel centres. At twice the size, those round to the pixels' corners.
    doubled = cv2.resize(
        region.pixels.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST
    )
    rings, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    corners = ((ring[:, 0] + 1) // 2 + (region.left, region.top) for ring in rings)
    return [x[(x != np.roll(x, 1, axis=0)).any(1)].ravel().tolist() for x in corners]


def _marks(label: str | None, clicks: Sequence, strokes: Region | None) -> dict[str, Any]:
    return {'label': label, 'clicks': clicks, 'strokes': outline_of(strokes)}


def _glow(doubt: np.ndarray | None) -> str | None:
    """A picture as a data URL, which a page may show offline."""
    if doubt is None or doubt.max() < 0.05:
        return None
    picture = encode_image((doubt * 255).round().astype(np.uint8), '.jpg')
    return f'data:image/jpeg;base64,{base64.b64encode(picture).decode()}'
