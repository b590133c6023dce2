"""CVAT for images 1.1."""

from functools import partial
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree

from ...utils.images import Size
from ..drawing import Drawing, Kind, Shape, as_frame, as_points, blaming, corners, ellipse, rotate
from .runs import expand_runs

OUTLINES: dict[str, Kind] = {'points': 'point', 'polyline': 'stroke', 'polygon': 'polygon'}


def read(content: bytes, source: str) -> list[Drawing]:
    root = ElementTree.fromstring(content)
    if root.tag != 'annotations' or root.find('image') is None:
        raise ValueError('not an export in the format "CVAT for images 1.1"')
    drawings = []
    for image in root.findall('image'):
        name = image.attrib['name']
        with blaming(place := f'{source}, image {name}'):
            shapes = [_shape(element) for element in image if element.tag != 'tag']
            frame = as_frame(image.get('height'), image.get('width'))
        drawings.append(Drawing(place, [name], shapes, frame))
    return drawings


def _shape(element: Element) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    label = element.attrib['label']
    if element.tag in OUTLINES:
        pairs = [pair.split(',') for pair in element.attrib['points'].split(';')]
        return Shape(label, OUTLINES[element.tag], as_points(pairs))
    if element.tag == 'mask':
        box = [int(number) for number in numbers('left', 'top', 'width', 'height')]
        return Shape(label, 'brush', paint=partial(_paint, element.attrib['rle'], box))
    kind: Kind
    if element.tag == 'box':
        kind, points = 'box', corners(*numbers('xtl', 'ytl', 'xbr', 'ybr'))
    elif element.tag == 'ellipse':
        kind, points = 'polygon', ellipse(numbers('cx', 'cy'), numbers('rx', 'ry'))
    else:
        raise ValueError(f'<{element.tag}> shapes cannot be used for segmentation')
    return Shape(label, kind, rotate(points, element.get('rotation'), points.mean(0)))


def _paint(rle: str, box: list[int], frame: Size) -> np.ndarray:
    """Row-major runs inside the mask's box."""
    left, top, width, height = box
    if min(box) < 0 or top + height > frame[0] or left + width > frame[1]:
        raise ValueError('a mask lies outside the image')
    canvas = np.zeros(frame, bool)
    inside = expand_runs([int(run) for run in rle.split(',')], height * width)
    canvas[top : top + height, left : left + width] = inside.reshape(height, width)
    return canvas
