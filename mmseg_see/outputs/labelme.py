"""``labelme/``: a LabelMe file per image, with one shape per object."""

import base64
import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

from ..segmentation import Segmentation
from ..utils.files import portable_name
from ..utils.images import encode_image
from ..utils.regions import Region
from .folder import OutputFolder
from .polygons import as_one_polygon, outlines_of
from .records import Record

LABELME_VERSION = '5.4.0'  # the first that has mask shapes


def file_of(name: str) -> str:
    return f'labelme/{name}.json'


def write(
    folder: OutputFolder, class_names: Sequence[str], results: Iterable[tuple[Record, Segmentation]]
) -> None:
    for record, segmentation in results:
        here = (folder.path / file_of(record.name)).parent.resolve()
        image = os.path.relpath(record.image, here) if record.image else record.file_name
        shapes = [
            {'label': class_names[item.category], 'group_id': number, 'flags': {}}
            | _shape(item.region)
            for number, item in enumerate(segmentation.objects, start=1)
        ]
        document: dict[str, Any] = {
            'version': LABELME_VERSION,
            'flags': {},
            'shapes': shapes,
            'imagePath': portable_name(image),
            'imageData': None,
            'imageHeight': record.size[0],
            'imageWidth': record.size[1],
        }
        folder.write(file_of(record.name), json.dumps(document))


def _shape(region: Region) -> dict[str, Any]:
    """A polygon, whose corners can be dragged, if one can hold the object."""
    outlines = outlines_of(region)
    if len(outlines) == 1 and len(outlines[0]) > 2:
        return {'shape_type': 'polygon', 'points': as_one_polygon(outlines).tolist()}
    left, top, width, height = region.box
    return {
        'shape_type': 'mask',
        'points': [[left, top], [left + width - 1, top + height - 1]],
        'mask': base64.b64encode(encode_image(region.pixels, '.png')).decode(),
    }
