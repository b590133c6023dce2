"""Label Studio's JSON export."""

from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np

from ...utils.blame import blaming
from ...utils.images import IMAGE_SUFFIXES, Size
from ..drawing import Drawing
from ..names import UNNAMED
from ..shapes import Shape, as_frame, as_points, corners, ellipse, outlined, rotate, unusable
from . import brush_rle

NOT_SHAPES = (
    'labels', 'choices', 'textarea', 'rating', 'number', 'taxonomy', 'relation', 'datetime',
    'pairwise', 'ranker',
)  # fmt: skip
Result = dict[str, Any]


def read(tasks: list[dict[str, Any]], source: str) -> list[Drawing]:
    if any('data' not in task for task in tasks):
        raise ValueError('not a Label Studio export in the format JSON (not JSON-MIN)')
    drawings = []
    for task in tasks:
        with blaming(place := f'{source}, task {task.get("id")}'):
            drawings += _drawings(task, place)
    return drawings


def _drawings(task: dict[str, Any], place: str) -> list[Drawing]:
    """One for each image that the task shows."""
    done = [a for a in task.get('annotations', []) if not a.get('was_cancelled')]
    latest: dict[str, Any] = max(
        reversed(done),
        key=lambda a: (bool(a.get('ground_truth')), str(a.get('updated_at'))),
        default={'result': []},
    )
    results = latest['result']
    # With a separate <Labels> tag, the class is a second result of the same id.
    labels = {r.get('id'): r['value']['labels'] for r in results if r['type'] == 'labels'}
    fields = _image_fields(task['data'])
    regions: dict[str, list[Result]] = {name: [] for names in fields.values() for name in names}
    for result in results:
        if result['type'] not in NOT_SHAPES:
            regions[_image_of(result, fields)].append(result)
    drawings = []
    for name, own in regions.items():
        first = own[0] if own else {}
        frame = as_frame(first.get('original_height'), first.get('original_width'))
        shapes = [_shape(result, labels.get(result.get('id')), frame) for result in own]
        # A field that nothing was drawn on may be a thumbnail, or shown only for reference.
        if own or name in next(iter(fields.values())):
            is_submitted = bool(done) and (len(fields) == 1 or not any(regions.values()))
            drawings.append(
                Drawing(place, [name], shapes, frame, in_fractions=True, is_submitted=is_submitted)
            )
    return drawings


def _image_fields(data: dict[str, Any]) -> dict[str, list[str]]:
    """The images' addresses, by the field that holds one or a list of them."""
    fields = {}
    for field, value in data.items():
        values = value if isinstance(value, list) else [value]
        names = [unquote(str(v).split('?d=')[-1].split('?')[0]) for v in values]
        if names and all(name.lower().endswith(IMAGE_SUFFIXES) for name in names):
            fields[field] = names
    if not fields:
        raise ValueError('its data names no image file')
    return fields


def _image_of(result: Result, fields: dict[str, list[str]]) -> str:
    tag = result.get('to_name')
    # The export names the <Image> tag, and not the field that the tag shows.
    names = fields.get(str(tag)) or fields.get('image')
    if names is None:
        names = next(iter(fields.values()))
        if len({name.rpartition('/')[2] for own in fields.values() for name in own}) > len(names):
            raise ValueError(
                f'a region is on the image {tag!r}, which may be any of {", ".join(fields)}. '
                'Name each <Image> tag like its field'
            )
    return names[result.get('item_index') or 0]


def _shape(result: Result, labels: list[str] | None, frame: Size | None) -> Shape:
    value, tool = result['value'], result['type'].removesuffix('labels')
    own = value.get(f'{tool}labels') or value.get('brushlabels') or value.get('labels')
    label = str((own or labels or [UNNAMED])[0])
    if tool in ('brush', 'magicwand'):
        rle = bytes(list(value.get('rle') or []))
        if len(rle) < brush_rle.HEADER_BYTES:
            return unusable(label, f'a {tool} region without pixels')
        return Shape(label, 'brush', paint=partial(brush_rle.decode, rle))
    if tool == 'polygon':
        return outlined(label, 'polygon', as_points(value['points'], 0) / 100)
    if tool == 'vector':
        path = as_points([[v['x'], v['y']] for v in value['vertices']], 0) / 100
        return outlined(label, 'polygon' if value.get('closed') else 'stroke', path)
    if tool not in ('keypoint', 'rectangle', 'ellipse'):
        return unusable(label, f'a region of the type {result["type"]!r}')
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
