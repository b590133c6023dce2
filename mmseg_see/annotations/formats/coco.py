"""COCO JSON: polygons, run-length masks, keypoints or boxes."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from ...utils.blame import blaming
from ...utils.images import Size
from ...utils.regions import Region
from ..drawing import Drawing
from ..shapes import Shape, as_frame, as_points, corners, rotate, unusable
from .runs import region_of_columns

DETECTRON_ROTATED = 4  # its BoxMode.XYWHA_ABS


def read(document: dict[str, Any], source: str) -> list[Drawing]:
    labels = {c['id']: str(c['name']) for c in document.get('categories', [])}
    has_lines = any(map(_is_click_or_line, document['annotations']))
    shapes: dict[object, list[Shape]] = defaultdict(list)
    for number, item in enumerate(document['annotations']):
        with blaming(f'{source}, annotation {item.get("id")}'):
            label = labels.get(item['category_id'], str(item['category_id']))
            parts = _shapes(item, label, has_lines)
            is_group = len(parts) > 1 or (parts[0].kind == 'point' and len(parts[0].points) > 1)
            shapes[item['image_id']] += [replace(p, group=number) if is_group else p for p in parts]
    order = tuple(labels.values())
    drawings = [
        Drawing(
            f'{source}, image {image["file_name"]}',
            [str(image['file_name'])],
            shapes.pop(image['id'], []),
            as_frame(image.get('height'), image.get('width')),
            class_order=order,
        )
        for image in document['images']
    ]
    for image_id in shapes:
        raise ValueError(f'an annotation is for the image {image_id!r}, which is not listed')
    return drawings


def _is_click_or_line(item: dict[str, Any]) -> bool:
    """LabelMe's converter writes the points of any shape as its segmentation."""
    outline = item.get('segmentation')
    parts = outline if isinstance(outline, list) else []
    return len(parts) == 1 and isinstance(parts[0], list) and len(parts[0]) in (2, 4)


def _shapes(item: dict[str, Any], label: str, has_lines: bool) -> list[Shape]:
    """The most exact description wins: every annotation also has a derived box."""
    outline = item.get('segmentation')
    if isinstance(outline, dict):
        return [Shape(label, 'brush', paint=partial(_paint, outline))]
    if outline and any(outline):
        parts = [as_points(part) for part in outline if part]
        if len(parts) == 1:
            return [_lone_part(label, parts[0], item, has_lines)]
        # Traced masks have specks of one or two points beside their real parts.
        polygons = [Shape(label, 'polygon', part) for part in parts if len(part) > 2]
        return polygons or [_lone_part(label, part, {}, has_lines) for part in parts]
    keypoints = np.reshape(item.get('keypoints') or [], (-1, 3))
    if len(visible := keypoints[keypoints[:, 2] > 0, :2]):
        return [Shape(label, 'point', as_points(visible))]
    if not item.get('bbox'):
        return [unusable(label, 'an annotation with no outline, key point or box')]
    if len(item['bbox']) == 5 and item.get('bbox_mode') != DETECTRON_ROTATED:
        return [unusable(label, 'a box with an angle, which tools define differently,')]
    return [Shape(label, 'box', _box(item))]


def _lone_part(label: str, points: np.ndarray, item: dict[str, Any], has_lines: bool) -> Shape:
    area = item.get('area')
    if len(points) == 2 and area and item.get('bbox'):
        # Some versions of LabelMe's converter write two corners of a box. A line has a width.
        extent = np.ptp(points, axis=0)
        if area >= extent.prod() and (np.abs(item['bbox'][2:4] - extent) <= 2).all():
            return Shape(label, 'box', points)
    if len(points) < 3:
        return Shape(label, 'point' if len(points) == 1 else 'stroke', points)
    steps = np.diff(points, axis=0, append=points[:1])
    is_upright = (steps == 0).any(1).all()
    if is_upright and len(points) <= 5 and len(np.unique(points, axis=0)) == 4:
        return Shape(label, 'box', points)  # converters write a box's corners here
    if has_lines:  # only its area tells a line strip from a polygon
        enclosed = cv2.contourArea(points.astype(np.float32))
        if (not enclosed / 2 < area < enclosed * 2) if area else len(points) == 3:
            return Shape(label, 'stroke', points)
    return Shape(label, 'polygon', points)


def _box(item: dict[str, Any]) -> np.ndarray:
    x, y, width, height, *angle = map(float, item['bbox'])
    if angle:  # Detectron2: the centre, and degrees anticlockwise
        x, y, degrees = x - width / 2, y - height / 2, -angle[0]
    else:  # CVAT: the box before it was turned
        attributes = item.get('attributes')
        degrees = attributes.get('rotation', 0) if isinstance(attributes, dict) else 0
    points = corners(x, y, x + width, y + height)
    return rotate(points, degrees, points.mean(0)) if degrees else points


def _paint(rle: dict[str, Any], frame: Size) -> Region | None:
    if tuple(rle['size']) != frame:
        raise ValueError(f'a mask has the size {rle["size"]}, its image {list(frame)}')
    runs = rle['counts']
    runs = _unpack_counts(runs) if isinstance(runs, str) else runs
    return region_of_columns(runs, frame)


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
