"""``coco.json``: one run-length mask per object."""

import json
from collections.abc import Iterable, Sequence

import numpy as np

from .. import __version__
from ..segmentation import Segmentation
from ..utils.images import Size
from ..utils.regions import Region
from .folder import OutputFolder
from .records import Record


def write(
    folder: OutputFolder, class_names: Sequence[str], results: Iterable[tuple[Record, Segmentation]]
) -> None:
    images = []
    annotations: list[dict[str, object]] = []
    for image_id, (record, segmentation) in enumerate(results, start=1):
        height, width = record.size
        images.append(
            {'id': image_id, 'file_name': record.file_name, 'height': height, 'width': width}
        )
        annotations += [
            {
                'id': number,
                'image_id': image_id,
                'category_id': item.category,
                'iscrowd': 0,
                'area': item.region.area,
                'bbox': item.region.box,
                'score': round(item.confidence, 4),
                'segmentation': {'size': record.size, 'counts': _runs(item.region, record.size)},
            }
            for number, item in enumerate(segmentation.objects, start=len(annotations) + 1)
        ]
    document = {
        'info': {'description': f'Model-labelled by mmseg_see {__version__}'},
        'categories': [{'id': index, 'name': name} for index, name in enumerate(class_names)][1:],
        'images': images,
        'annotations': annotations,
    }
    folder.write('coco.json', json.dumps(document))


def _runs(region: Region, size: Size) -> list[int]:
    """Down the whole image's columns, without drawing the whole image."""
    columns, rows = np.nonzero(np.diff(region.pixels.T, prepend=False, append=False))
    changes, repeats = np.unique(
        (columns + region.left) * size[0] + rows + region.top, return_counts=True
    )
    # A run that goes on in the next column ends and starts at one place.
    runs = np.diff(changes[repeats == 1], prepend=0, append=size[0] * size[1]).tolist()
    return runs if runs[-1] else runs[:-1]
