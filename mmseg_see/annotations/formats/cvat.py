"""CVAT for images 1.1."""

from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from ...utils.blame import blaming
from ...utils.images import Size
from ...utils.regions import Region
from ..drawing import Drawing
from ..shapes import Kind, Shape, as_frame, corners, ellipse, outlined, rotate, unusable
from .runs import expand_runs

OUTLINES: dict[str, Kind] = {'points': 'point', 'polyline': 'stroke', 'polygon': 'polygon'}
CUBOID = [f'{axis}{at}{face}' for face in '12' for at in ('tl', 'bl', 'tr', 'br') for axis in 'xy']


def read(content: bytes, source: str) -> list[Drawing]:
    root = ElementTree.fromstring(content)
    if root.tag != 'annotations' or root.find('image') is None:
        raise ValueError('not an export in the format "CVAT for images 1.1"')
    order = tuple(name.text or '' for name in root.findall('meta/*/labels/label/name'))
    drawings = []
    for image in root.findall('image'):
        name = image.attrib['name']
        if (subset := image.get('subset', 'default')) not in ('default', ''):
            name = f'{subset}/{name}'  # a project keeps each subset in a folder
        with blaming(place := f'{source}, image {name}'):
            shapes = [_placed(e, number) for number, e in enumerate(image) if e.tag != 'tag']
            frame = as_frame(image.get('height'), image.get('width'))
        drawings.append(Drawing(place, [name], shapes, frame, class_order=order))
    return drawings


def _placed(element: Element, number: int) -> Shape:
    own_group = f'skeleton {number}' if element.tag == 'skeleton' else None
    group = int(element.get('group_id') or 0) or own_group
    return replace(_shape(element), group=group, layer=int(element.get('z_order') or 0))


def _shape(element: Element) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    label = element.attrib['label']
    if element.tag in OUTLINES:
        return outlined(label, OUTLINES[element.tag], _pairs(element))
    if element.tag == 'skeleton':
        seen = [
            e for e in element.findall('points') if '1' not in map(e.get, ('outside', 'occluded'))
        ]
        return outlined(label, 'point', [pair for joint in seen for pair in _pairs(joint)])
    if element.tag == 'cuboid':
        return outlined(label, 'box', numbers(*CUBOID))
    if element.tag == 'mask':
        box = [int(number) for number in numbers('left', 'top', 'width', 'height')]
        return Shape(label, 'brush', paint=partial(_paint, element.attrib['rle'], box))
    kind: Kind
    if element.tag == 'box':
        kind, points = 'box', corners(*numbers('xtl', 'ytl', 'xbr', 'ybr'))
    elif element.tag == 'ellipse':
        kind, points = 'polygon', ellipse(numbers('cx', 'cy'), numbers('rx', 'ry'))
    else:
        return unusable(label, f'a <{element.tag}>')
    return Shape(label, kind, rotate(points, element.get('rotation'), points.mean(0)))


def _pairs(element: Element) -> list[list[str]]:
    return [pair.split(',') for pair in element.attrib['points'].split(';') if pair]


def _paint(rle: str, box: list[int], frame: Size) -> Region | None:
    """Row-major runs inside the mask's box."""
    left, top, width, height = box
    if min(box) < 0 or top + height > frame[0] or left + width > frame[1]:
        raise ValueError('a mask lies outside the image')
    inside = expand_runs([int(run) for run in rle.split(',')], height * width)
    return Region.of(inside.reshape(height, width), top, left) if inside.size else None
