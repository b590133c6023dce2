"""Masks that a person changed in an output folder. They are finished."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..annotations import UNLABELLED
from ..segmentation import Segmentation
from ..utils.errors import InputError
from ..utils.files import file_digest
from ..utils.images import require_same_aspect, resize_labels, size_of
from ..utils.masks import read_labels, read_mask
from .records import Record, Row
from .results import Results, class_map_of, mask_of

REASON = 'the mask was edited by hand'


def absorb_edits(results: Results, candidates: Iterable[Record] = ()) -> list[str]:
    """Bring the records in line with the edits, and return the names that changed.

    ``candidates`` are images that may have no record yet; a mask put there for one counts.
    """
    changed = []
    for record in ({x.name: x for x in candidates} | results.records).values():
        file = _edited_file(results, record)
        if file is None:
            if record.edited_file:  # the edit was deleted or undone, so the image is open again
                results.remember(
                    replace(record, edited_file=None, made_from=''), results.read(record.name)
                )
        elif (digest := file_digest(results.folder.path / file)) != record.made_from:
            found = Segmentation.of_classes(_read(results, record, file), results.class_names)
            row = Row(record.name, 'mask', True, REASON, 1.0, found.area)
            finished = replace(record, made_from=digest, row=row, edited_file=file)
            results.write(finished, found, {})
            changed.append(record.name)
    return changed


def _edited_file(results: Results, record: Record) -> str | None:
    """If both the mask and the class map were edited, the later one."""
    folder, mask = results.folder, mask_of(record.name)
    files = [file for file in (mask, class_map_of(record.name)) if folder.is_edited(file)]
    is_unknown = record.name not in results.records or record.edited_file == mask
    if is_unknown and not folder.is_listed(mask) and (folder.path / mask).exists():
        files.append(mask)
    return max(files, key=lambda file: (folder.path / file).stat().st_mtime, default=None)


def _read(results: Results, record: Record, file: str) -> np.ndarray:
    path = results.folder.path / file
    values = read_mask(path) if file == mask_of(record.name) else read_labels(path)
    require_same_aspect(path, size_of(values), record.size)
    if values.dtype != bool:
        values = np.where(values == UNLABELLED, 0, values)
        if values.max() >= len(results.class_names):
            raise InputError(
                f'{path}: holds the value {values.max()}, which is no line of classes.txt. '
                'Save it as an indexed PNG with the palette that it had.'
            )
    labels = resize_labels(values.astype(np.uint8), record.size)
    if values.dtype != bool or not results.has_class_maps or not labels.any():
        return labels
    # A mask has no classes, so what was added takes the class of the nearest object.
    known = results.read(record.name).classes if record.name in results.records else labels * 0
    if not known.any():
        raise InputError(f"{path}: does not say its objects' classes. Edit the one in classes/.")
    nearest = distance_transform_edt(known == 0, return_distances=False, return_indices=True)
    return known[tuple(nearest)] * labels
