"""``yolo/``: a segmentation data set as Ultralytics trains on it, one polygon per object."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml

from ..segmentation import Segmentation
from .folder import OutputFolder
from .polygons import as_one_polygon, outlines_of
from .records import Record


def file_of(name: str) -> str:
    return f'yolo/labels/{name}.txt'


def write(
    folder: OutputFolder, class_names: Sequence[str], results: Iterable[tuple[Record, Segmentation]]
) -> None:
    for record, segmentation in results:
        rows = []
        for item in segmentation.objects:
            fractions = as_one_polygon(outlines_of(item.region)) / record.size[::-1]
            # With fewer digits, the outline would miss the centres of a large image's rim pixels.
            numbers = (f'{x:.12f}' for x in fractions.flat)
            rows.append(' '.join([str(item.category - 1), *numbers]))
        folder.write(file_of(record.name), ''.join(f'{row}\n' for row in rows))
        _link_image(folder, record)
    listing = {'train': 'images', 'val': 'images', 'names': dict(enumerate(class_names[1:]))}
    folder.write('yolo/data.yaml', yaml.safe_dump(listing, allow_unicode=True, sort_keys=False))


def unlink_image(folder: OutputFolder, record: Record) -> None:
    if (link := _image_of(folder, record)).is_symlink():
        link.unlink()


def _link_image(folder: OutputFolder, record: Record) -> None:
    """Ultralytics finds a label by the place of its image."""
    link, image = _image_of(folder, record), Path(record.image)
    unlink_image(folder, record)
    if image.is_file() and not link.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        try:
            link.symlink_to(image)
        except OSError:  # Windows allows links only to some users
            shutil.copy(image, link)


def _image_of(folder: OutputFolder, record: Record) -> Path:
    return folder.path / 'yolo/images' / (record.name + Path(record.image).suffix)
