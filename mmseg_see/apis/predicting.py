"""Masks for a folder of new images, from a checkpoint alone."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from ..annotations.photos import describe_skipped, find_photos, find_skipped
from ..outputs.edits import absorb_edits
from ..outputs.folder import claim
from ..outputs.migration import migrate
from ..outputs.records import Record
from ..outputs.results import Results, chosen_exports
from ..review import pictures
from ..segmentation import Segmentation
from ..utils.errors import InputError, raise_faults
from ..utils.files import PathLike, file_digest
from ..utils.hardware import Device
from ..utils.images import encode_image, read_rgb, size_of
from ..utils.progress import chunks, map_ahead, progress
from ..utils.spreadsheet import encode_csv
from .predictor import Predictor

COLUMNS = ('image', 'class', 'area', 'left', 'top', 'width', 'height', 'confidence')
MOST_IMAGES, MOST_LOGITS = 32, 2**22  # in one batch
logger = logging.getLogger('mmseg_see')


def predict(
    checkpoint: PathLike,
    images: PathLike,
    out: PathLike,
    *,
    overlays: bool = False,
    coco: bool = False,
    yolo: bool = False,
    labelme: bool = False,
    threshold: float | None = None,
    min_area: int = 0,
    size: int | None = None,
    device: Device = None,
    config: PathLike | None = None,
) -> int:
    """Write ``masks/``, ``probabilities/`` and ``objects.csv``; return how many images.

    Unreadable images are named in an error once all the others are done.

    Args:
        images: A folder of images, or one.
        out: The output folder. What it holds of other images stays, and so do edited masks.
        overlays: Also write ``overlays/``, the masks drawn on the images.
        coco: Also write ``coco.json``; ``yolo`` and ``labelme`` write folders of those names.

    The other arguments are those of ``Predictor``.
    """
    photos = find_photos(Path(images))
    if skipped := find_skipped(Path(images)):
        logger.warning(describe_skipped(skipped))
    predictor = Predictor(
        checkpoint, threshold=threshold, min_area=min_area, size=size, device=device, config=config
    )
    with claim(out, ['masks'], [images, checkpoint]) as folder:
        if folder.holds('report_files'):
            raise InputError(f'{out}: holds the masks from `label`. Choose another output folder.')
        overlays = overlays or folder.holds('overlays')
        folder.reserve(['probabilities', 'objects.csv', *(['overlays'] if overlays else [])])
        results = Results(folder, chosen_exports(coco=coco, yolo=yolo, labelme=labelme))
        migrate(results)
        results.refuse_other_images(_other_images(results, photos))
        absorb_edits(results)
        results.require_classes(predictor.class_names, photos)
        results.set_classes(predictor.class_names)
        faults = _predict_all(predictor, photos, results, overlays)
        folder.write('objects.csv', encode_csv(COLUMNS, _object_rows(results)))
        results.write_exports()
    raise_faults(sorted(faults))
    return len(photos)


def _other_images(results: Results, photos: dict[str, Path]) -> list[Record]:
    known = (results.records[name] for name in photos if name in results.records)
    return [x for x in known if x.digest and x.digest != file_digest(photos[x.name])]


def _predict_all(
    predictor: Predictor, photos: dict[str, Path], results: Results, overlays: bool
) -> list[str]:
    """Return what could not be read."""
    faults: list[str] = []
    logits_each = math.prod(predictor.input_size.scale) * (len(predictor.class_names) - 1)
    batch_size = max(1, min(MOST_IMAGES, MOST_LOGITS // logits_each))

    def read(name: str) -> tuple[Record, np.ndarray] | None:
        try:
            image = read_rgb(path := photos[name])
        except InputError as error:
            faults.append(str(error))
            return None
        record = Record(name, size_of(image), str(path.absolute()), file_digest(path))
        return record, predictor.shrink(image)

    def infer() -> Iterator[tuple[Record, Tensor]]:
        for part in chunks(list(photos), batch_size):
            if batch := list(filter(None, map_ahead(read, part))):
                records, inputs = zip(*batch, strict=True)
                yield from zip(records, predictor.infer(inputs), strict=True)

    def write(item: tuple[Record, Tensor]) -> None:
        record, logits = item
        prediction = predictor.conclude(logits, record.size)
        found: Segmentation = prediction
        if results.is_edited(record.name):
            record = replace(results.records[record.name], image=record.image, digest=record.digest)
            found = results.read(record.name)
        levels = (prediction.probability * 255).round().astype(np.uint8)
        files = {f'probabilities/{record.name}.png': encode_image(levels, '.png')}
        if overlays:
            drawn = pictures.with_mask(read_rgb(photos[record.name]), found.classes)
            files[f'overlays/{record.name}.jpg'] = encode_image(drawn, '.jpg')
        results.write(record, found, files)

    written = map_ahead(write, infer(), ahead=min(4, batch_size))
    for _ in progress(written, 'Predicting', len(photos)):
        pass
    return faults


def _object_rows(results: Results) -> Iterator[list[object]]:
    for record, found in results.read_all():
        for item in found.objects:
            name, region = found.class_names[item.category], item.region
            yield [record.file_name, name, region.area, *region.box, item.confidence]
        if not found.objects:
            yield [record.file_name, '', 0, '', '', '', '', '']
