"""LabelMe and X-AnyLabeling JSON, one file per image, as P-DUTS uses too."""

import base64
import io
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from ...utils.images import Size
from ..drawing import Drawing, Kind, Shape, as_frame, as_points, ellipse

KINDS: dict[str, tuple[Kind, int]] = {  # and the fewest points that make one
    'point': ('point', 1),
    'points': ('point', 1),
    'line': ('stroke', 2),
    'linestrip': ('stroke', 2),
    'rectangle': ('box', 2),
    'rotation': ('box', 4),
    'oriented_rectangle': ('box', 4),
    'polygon': ('polygon', 3),
}


def read(document: dict[str, Any], source: str, stem: str) -> Drawing:
    return Drawing(
        source,
        [str(document.get('imagePath') or '')],
        [_shape(shape) for shape in document['shapes']],
        as_frame(document.get('imageHeight'), document.get('imageWidth')),
        stem,
    )


def _shape(shape: dict[str, Any]) -> Shape:
    label, points = str(shape['label']), as_points(shape['points'])
    name = shape.get('shape_type') or ('polygon' if len(points) > 2 else 'point')
    if name == 'circle':
        radius = np.linalg.norm(points[1] - points[0])
        return Shape(label, 'polygon', ellipse(points[0], [radius, radius]))
    if name == 'mask':
        return Shape(label, 'brush', paint=partial(_paint, shape['mask'], points))
    if name not in KINDS:
        raise ValueError(f'the shape type {name!r} is not one of {", ".join(KINDS)}')
    kind, fewest = KINDS[name]
    return Shape(label, kind, as_points(points, fewest))


def _paint(png: str, box: np.ndarray, frame: Size) -> np.ndarray:
    """A mask shape is a base64 PNG that sits at its box's top-left corner."""
    canvas = Image.new('L', frame[::-1])
    with Image.open(io.BytesIO(base64.b64decode(png)), formats=['PNG']) as patch:
        if patch.width > canvas.width + 1 or patch.height > canvas.height + 1:
            raise ValueError('a mask shape is larger than its image')
        left, top = box.min(0).astype(int).tolist()
        canvas.paste(patch.convert('L'), (left, top))
    return np.asarray(canvas) > 0
