"""Opens output folders of format version 1, which kept neither objects nor digests."""

from pathlib import Path

import numpy as np

from ..annotations import ONE_CLASS
from ..segmentation import Segmentation
from ..utils.files import read_record
from ..utils.images import size_of
from ..utils.masks import read_grey, read_mask
from .records import Record, Row
from .results import Results, mask_of


def migrate(results: Results) -> None:
    """Give each old mask a record. The masks themselves are not touched."""
    folder = results.folder
    for path in sorted((folder.path / 'report_files').glob('[!.]*.json')):
        row = Row(**read_record(path)['row'])
        if _is_within(results, row.name) and (folder.path / mask_of(row.name)).exists():
            _remember(results, row.name, row)
        path.unlink()
    if folder.holds('probabilities') and not folder.ledger.digests:
        masks = folder.path / 'masks'
        for path in masks.rglob('[!.]*.png'):
            name = path.relative_to(masks).as_posix().removesuffix('.png')
            if name not in results.records:
                _remember(results, name, None)


def _is_within(results: Results, name: str) -> bool:
    root = results.folder.path.resolve()
    return (root / mask_of(name)).resolve().is_relative_to(root)


def _remember(results: Results, name: str, row: Row | None) -> None:
    mask = read_mask(results.folder.path / mask_of(name))
    found = Segmentation.of_classes(mask.view('u1'), ONE_CLASS)
    # Only the stored area, or the probabilities, can tell whether somebody has drawn on it.
    probabilities = results.folder.path / f'probabilities/{name}.png'
    is_edited = row.area != found.area if row else _contradicts(mask, probabilities)
    edited_file = mask_of(name) if is_edited else None
    results.remember(Record(name, size_of(mask), row=row, edited_file=edited_file), found)


def _contradicts(mask: np.ndarray, probabilities: Path) -> bool:
    """Whether no threshold gives this mask."""
    if not probabilities.exists():
        return False
    levels = read_grey(probabilities)
    if levels.shape != mask.shape:
        return True
    return bool(levels[~mask].max(initial=0) > levels[mask].min(initial=255))
