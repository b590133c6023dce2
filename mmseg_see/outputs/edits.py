"""Masks that a person changed in an output folder, or put there. They are finished."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..annotations import UNLABELLED, Annotation, ReadOptions, annotation_from_labels
from ..segmentation import Segmentation
from ..utils.blame import blaming
from ..utils.errors import InputError, abridge
from ..utils.files import file_digest, read_record
from ..utils.images import Size, open_image, require_same_aspect, resize_labels, size_of
from ..utils.masks import labels_of, read_mask
from .records import Record, Row, objects_from_json
from .results import Results, class_map_of, mask_of

REASON = 'the mask was edited by hand'
logger = logging.getLogger('mmseg_see')


def absorb_edits(results: Results, candidates: Iterable[Record] = ()) -> list[str]:
    """Bring the records in line with the edits, and return the names that changed.

    ``candidates`` are images that may have no record yet; a mask put there for one counts.
    Call this before the classes are set, since edits were made under the old numbers.
    """
    changed = []
    for record in ({x.name: x for x in candidates} | results.records).values():
        file = _edited_file(results, record)
        if file is None:
            if record.edited_file:  # the edit was deleted or undone, so the image is open again
                results.update(replace(record, edited_file=None, made_from=''))
        elif (digest := file_digest(results.folder.path / file)) != record.made_from:
            read = _read_mask if file == mask_of(record.name) else _read_class_map
            found = read(results, record)
            row = Row(record.name, 'mask', True, REASON, 1.0, found.area)
            results.write(replace(record, made_from=digest, row=row, edited_file=file), found, {})
            changed.append(record.name)
    if edited := sorted(filter(results.is_edited, results.records)):
        logger.info(
            f'{len(edited)} masks were edited by hand and count as finished: '
            f'{abridge(edited)}. Delete one to have it made anew.'
        )
    return changed


def _edited_file(results: Results, record: Record) -> str | None:
    """If both the mask and the class map were edited, the later one."""
    folder = results.folder
    files = [mask_of(record.name)] + [class_map_of(record.name)] * folder.holds('classes')
    edited = [file for file in files if _is_edited(results, record, file)]
    return max(edited, key=lambda file: (folder.path / file).stat().st_mtime, default=None)


def _is_edited(results: Results, record: Record, file: str) -> bool:
    folder = results.folder
    if folder.is_listed(file) or not (folder.path / file).exists():
        return folder.is_edited(file)
    is_old = record.name in results.records and file == mask_of(record.name)
    if is_old and record.edited_file is None:  # from format version 1, which kept no digests
        return not np.array_equal(read_mask(folder.path / file), results.read(record.name).mask)
    return True


def _read_class_map(results: Results, record: Record) -> Segmentation:
    path, names = results.folder.path / class_map_of(record.name), results.numbering
    with blaming(path):
        values = labels_of(open_image(path), len(names))
    require_same_aspect(path, size_of(values), record.size)
    values = np.where(values == UNLABELLED, 0, values)
    if values.max() >= len(names):
        raise InputError(
            f'{path}: holds the value {values.max()}, which is no line of classes.txt. '
            'Save it as an indexed PNG with the palette that it had.'
        )
    return Segmentation.of_classes(resize_labels(values.astype(np.uint8), record.size), names)


def _read_mask(results: Results, record: Record) -> Segmentation:
    path = results.folder.path / mask_of(record.name)
    mask = read_mask(path)
    require_same_aspect(path, size_of(mask), record.size)
    labels = resize_labels(mask.astype(np.uint8), record.size)
    if results.has_class_maps and labels.any():
        # A mask has no classes, so what was added takes the class of the nearest object.
        if not record.classes:
            raise InputError(
                f"{path}: does not say its objects' classes. Delete it, and draw them in "
                f'{class_map_of(record.name)} instead.'
            )
        known = resize_labels(results.read(record.name).classes, record.size)
        nearest = distance_transform_edt(known == 0, return_distances=False, return_indices=True)
        labels = known[tuple(nearest)] * labels
    return Segmentation.of_classes(labels, results.class_names)


@dataclass(frozen=True)
class StoredMask:
    """An edited mask in the place of an annotation file."""

    record: Path
    size: Size

    def read(self, size: Size, options: ReadOptions, classes: tuple[str, ...]) -> Annotation:
        objects = objects_from_json(read_record(self.record)['objects'], classes)
        return annotation_from_labels(Segmentation(self.size, classes, objects).classes)
