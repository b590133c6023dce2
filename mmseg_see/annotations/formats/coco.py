"""COCO JSON: polygons, run-length masks, keypoints or boxes."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from ...utils.images import Size
from ..drawing import Drawing, Shape, as_frame, as_points, blaming, corners
from .runs import expand_runs


def read(document: dict[str, Any], source: str) -> list[Drawing]:
    labels = {c['id']: str(c['name']) for c in document.get('categories', [])}
    shapes: dict[object, list[Shape]] = defaultdict(list)
    for item in document['annotations']:
        with blaming(f'{source}, annotation {item.get("id")}'):
            label = labels.get(item['category_id'], str(item['category_id']))
            shapes[item['image_id']] += _shapes(item, label)
    drawings = [
        Drawing(
            f'{source}, image {image["file_name"]}',
            [str(image['file_name'])],
            shapes.pop(image['id'], []),
            as_frame(image.get('height'), image.get('width')),
        )
        for image in document['images']
    ]
    for image_id in shapes:
        raise ValueError(f'an annotation is for the image {image_id!r}, which is not listed')
    return drawings


def _shapes(item: dict[str, Any], label: str) -> list[Shape]:
    """The most exact description wins: every annotation also has a derived box."""
    outline = item.get('segmentation')
    if isinstance(outline, dict):
        return [Shape(label, 'brush', paint=partial(_paint, outline))]
    if outline and any(outline):
        return [Shape(label, 'polygon', as_points(part, 3)) for part in outline if part]
    keypoints = np.reshape(item.get('keypoints') or [], (-1, 3))
    if len(visible := keypoints[keypoints[:, 2] > 0, :2]):
        return [Shape(label, 'point', as_points(visible))]
    left, top, width, height = map(float, item['bbox'])
    return [Shape(label, 'box', corners(left, top, left + width, top + height))]


def _paint(rle: dict[str, Any], frame: Size) -> np.ndarray:
    if tuple(rle['size']) != frame:
        raise ValueError(f'a mask has the size {rle["size"]}, its image {list(frame)}')
    runs = rle['counts']
    runs = _unpack_counts(runs) if isinstance(runs, str) else runs
    return expand_runs(runs, frame[0] * frame[1]).reshape(frame, order='F')


def _unpack_counts(text: str) -> list[int]:
    """Signed integers in 5-bit groups; from the fourth on, relative to two before.

    pycocotools does this in C without bounds checks, and exports are not trusted.
    """
    runs: list[int] = []
    value = shift = 0
    for character in text:
        group = ord(character) - ord('0')
        if not 0 <= group < 64 or shift > 35:
            raise ValueError("a mask's compressed counts are damaged")
        value |= (group & 0b11111) << shift
        shift += 5
        if group < 0b100000:
            value -= (1 << shift) if group & 0b10000 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
