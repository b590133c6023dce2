"""LabelMe and X-AnyLabeling JSON, one file per image, as P-DUTS uses too."""

import base64
import io
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from ...utils.images import Size
from ...utils.regions import Region
from ..drawing import Drawing
from ..shapes import Kind, Shape, as_frame, as_points, ellipse, outlined, unusable

KINDS: dict[str, Kind] = {
    'point': 'point',
    'points': 'point',
    'line': 'stroke',
    'linestrip': 'stroke',
    'rectangle': 'box',
    'rotation': 'box',
    'oriented_rectangle': 'box',
    'quadrilateral': 'box',
    'cuboid': 'box',
    'polygon': 'polygon',
}


def read(document: dict[str, Any], source: str, stem: str) -> Drawing:
    shapes = [replace(_shape(s), group=_group(s)) for s in document['shapes']]
    return Drawing(
        source,
        [str(document.get('imagePath') or '')],
        shapes,
        as_frame(document.get('imageHeight'), document.get('imageWidth')),
        stem,
    )


def _group(shape: dict[str, Any]) -> str | None:
    return None if shape.get('group_id') in (None, '') else str(shape['group_id'])


def _shape(shape: dict[str, Any]) -> Shape:
    label, points = str(shape['label']), as_points(shape['points'], at_least=0)
    name = shape.get('shape_type') or ('polygon' if len(points) > 2 else 'point')
    if name == 'circle' and len(points) == 2:
        radius = np.linalg.norm(points[1] - points[0])
        return Shape(label, 'polygon', ellipse(points[0], [radius, radius]))
    if name == 'mask' and shape.get('mask') and len(points):
        return Shape(label, 'brush', paint=partial(_paint, shape['mask'], points))
    if name not in KINDS:
        return unusable(label, f'a shape of the type {name!r} with {len(points)} points')
    return outlined(label, KINDS[name], points)


def _paint(png: str, box: np.ndarray, frame: Size) -> Region | None:
    """A mask shape is a base64 PNG that sits at its box's top-left corner."""
    with Image.open(io.BytesIO(base64.b64decode(png)), formats=['PNG']) as patch:
        if patch.width > frame[1] + 1 or patch.height > frame[0] + 1:
            raise ValueError('a mask shape is larger than its image')
        pixels = np.asarray(patch.convert('L')) > 0
    left, top = box.min(0).astype(int).tolist()
    rows = slice(max(0, -top), max(0, frame[0] - top))
    columns = slice(max(0, -left), max(0, frame[1] - left))
    inside = pixels[rows, columns]
    return Region.of(inside, max(0, top), max(0, left)) if inside.size else None
