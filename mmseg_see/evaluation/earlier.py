"""Tells the files that ``evaluate`` wrote, which it may replace, from all others."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from ..utils.errors import InputError
from .class_scores import CLASS_KEYS
from .scores import KEYS

CURVES_PIXELS = (1650, 675)
COLUMNS = ('row', 'image')
MEASURES = {
    *KEYS, *CLASS_KEYS, 'mIoU', 'mDice', 'found', 'objects', 'falseAlarms', 'emptyMasks', 'images',
}  # fmt: skip


def require_replaceable(path: Path) -> None:
    """A result to which the user has added a key or a column is theirs too."""
    if not path.exists():
        return
    is_result = {'.json': _is_summary, '.csv': _is_table, '.png': _is_curves}[path.suffix.lower()]
    try:
        replaceable = path.is_file() and (not path.stat().st_size or is_result(path))
    except (OSError, ValueError, RecursionError, csv.Error, Image.DecompressionBombError):
        replaceable = False
    if not replaceable:
        raise InputError(
            f'{path}: exists, and is not an earlier result of `evaluate`. '
            'Choose another name, or delete it.'
        )


def _are_measures(keys: Iterable[str]) -> bool:
    names = {key.partition('/')[0] for key in keys}
    return {'MAE', 'S', 'adpE'} <= names <= MEASURES


def _is_summary(path: Path) -> bool:
    content = json.loads(path.read_bytes())
    if not isinstance(content, dict) or not content:
        return False
    rows = content.values()
    return _are_measures(content) or all(isinstance(r, dict) and _are_measures(r) for r in rows)


def _is_table(path: Path) -> bool:
    with path.open(encoding='utf-8-sig', newline='') as file:
        header = next(csv.reader(file), [])
    return tuple(header[:2]) == COLUMNS and _are_measures(header[2:])


def _is_curves(path: Path) -> bool:
    with Image.open(path) as image:
        return image.size == CURVES_PIXELS and 'Matplotlib' in image.info.get('Software', '')
