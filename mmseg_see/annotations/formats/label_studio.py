"""Label Studio's JSON export."""

import re
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np

from ...utils.images import IMAGE_SUFFIXES, Size
from ..drawing import Drawing, Shape, as_frame, as_points, blaming, corners, ellipse, rotate

TOOLS = ('keypoint', 'rectangle', 'polygon', 'ellipse', 'brush', 'vector')
NOT_SHAPES = ('labels', 'choices', 'textarea', 'rating', 'number', 'taxonomy', 'relation')
UPLOAD_PREFIX = re.compile(r'(^|/)[0-9a-f]{8}-(?=[^/]*$)')


def read(tasks: list[dict[str, Any]], source: str) -> list[Drawing]:
    if any('data' not in task for task in tasks):
        raise ValueError('not a Label Studio export in the format JSON (not JSON-MIN)')
    drawings = []
    for task in tasks:
        with blaming(place := f'{source}, task {task.get("id")}'):
            drawings.append(_drawing(task, place))
    return drawings


def _drawing(task: dict[str, Any], place: str) -> Drawing:
    done = [a for a in task.get('annotations', []) if not a.get('was_cancelled')]
    latest: dict[str, Any] = max(
        reversed(done),
        key=lambda a: (bool(a.get('ground_truth')), str(a.get('updated_at'))),
        default={'result': []},
    )
    results = latest['result']
    # With a separate <Labels> tag, the class is a second result of the same id.
    labels = {r.get('id'): r['value']['labels'] for r in results if r['type'] == 'labels'}
    regions = [r for r in results if r['type'] not in NOT_SHAPES]
    frame = None
    if regions:
        frame = as_frame(regions[0].get('original_height'), regions[0].get('original_width'))
    shapes = [_shape(r, labels.get(r.get('id')), frame) for r in regions]
    return Drawing(place, _image_names(task), shapes, frame, in_fractions=True)


def _image_names(task: dict[str, Any]) -> list[str]:
    for value in task['data'].values():
        address = unquote(str(value).split('?d=')[-1].split('?')[0])
        if address.lower().endswith(IMAGE_SUFFIXES):
            return [address, UPLOAD_PREFIX.sub(r'\1', address)]
    raise ValueError('its data names no image file')


def _shape(result: dict[str, Any], labels: list[str] | None, frame: Size | None) -> Shape:
    value, tool = result['value'], result['type'].removesuffix('labels')
    label = str((value.get(result['type']) or labels or ['object'])[0])
    if tool not in TOOLS:
        raise ValueError(f'regions of the type {result["type"]!r} cannot be read')
    if tool == 'brush':
        return Shape(label, 'brush', paint=partial(_paint, bytes(list(value['rle']))))
    if tool == 'polygon':
        return Shape(label, 'polygon', as_points(value['points'], 3) / 100)
    if tool == 'vector':
        path = as_points([[v['x'], v['y']] for v in value['vertices']]) / 100
        return Shape(label, 'polygon' if value.get('closed') else 'stroke', path)
    origin = as_points([value['x'], value['y']])
    if tool == 'keypoint':
        return Shape(label, 'point', origin / 100)
    if tool == 'rectangle':
        outline = origin + corners(0, 0, value['width'], value['height'])
    else:
        outline = ellipse(origin, [value['radiusX'], value['radiusY']])
    # Rotation is about (x, y), and in pixels rather than in percent.
    aspect = np.array(frame or (1, 1))[::-1]
    outline = rotate(outline * aspect, value.get('rotation'), origin * aspect) / aspect
    return Shape(label, 'box' if tool == 'rectangle' else 'polygon', outline / 100)


def _paint(rle: bytes, frame: Size) -> np.ndarray:
    """Bit-packed runs of RGBA bytes, with the mask in alpha."""
    bits = (np.unpackbits(np.frombuffer(rle, np.uint8)) + ord('0')).tobytes()
    position = 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError('a brush mask is cut short')
        return int(bits[position - count : position], 2)

    total, word = take(32), take(5) + 1
    length_widths = [take(4) + 1 for _ in range(4)]
    if total != frame[0] * frame[1] * 4 or word > 8:
        raise ValueError("a brush mask does not have its image's size")
    values = np.zeros(total, np.uint8)
    filled = 0
    while filled < total:
        repeats = take(1)
        length = take(length_widths[take(2)]) + 1
        run = take(word) if repeats else [take(word) for _ in range(length)]
        values[filled : filled + length] = run
        filled += length
    alpha = values[3::4].reshape(frame)
    return alpha > alpha.max() // 2
