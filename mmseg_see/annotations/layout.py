"""Finds a data set's folders under the names that its releases use."""

from collections.abc import Sequence
from pathlib import Path

from ..utils.errors import InputError, abridge

ALIASES = {
    'train': ('train', 'traindataset', 'training'),
    'val': ('val', 'valdataset', 'validation', 'valid'),
    'test': ('test', 'testdataset', 'testing'),
    'images': ('images', 'image', 'imgs', 'img', 'original'),
    'masks': ('masks', 'mask', 'gt', 'gt_object', 'ground truth'),
    'scribbles': ('scribbles', 'scribble', 'label'),
    'points': ('points', 'point', 'json', 'label'),
    'boxes': ('boxes', 'box'),
}


def find(parent: Path, role: str) -> Path | None:
    """The folder that plays ``role``; any other name is a path from ``parent``."""
    if role not in ALIASES:
        return parent / role if (parent / role).exists() else None
    present = {path.name.casefold(): path for path in _folders(parent)}
    return next((present[name] for name in ALIASES[role] if name in present), None)


def require(parent: Path, role: str) -> Path:
    if (found := find(parent, role)) is None:
        names = abridge(path.name for path in _folders(parent)) or 'no folders'
        wanted = ' or '.join(ALIASES.get(role, [role]))
        raise InputError(f'{parent}: has no {wanted}. It has {names}.')
    return found


def find_sets(root: Path, split: str, images: str) -> dict[str, Path]:
    """The split's sets by name: its subfolders, or the split itself with the name ''."""
    if not root.is_dir():
        raise InputError(f'{root}: no such folder. Give yours with --data-root.')
    folder = find(root, split)
    if folder is None and split == 'val':
        return {}
    if folder is None:
        # The root may be one split's own folder.
        folder = root if find(root, images) else require(root, split)
    if find(folder, images):
        return {'': folder}
    sets = {path.name: path for path in _folders(folder) if find(path, images)}
    return sets or {'': require(folder, images)}


def absent_sets(expected: Sequence[str], found: Sequence[str]) -> list[str]:
    present = {name.casefold() for name in found}
    return [name for name in expected if name.casefold() not in present]


def _folders(parent: Path) -> list[Path]:
    return sorted(p for p in parent.iterdir() if p.is_dir() and not p.name.startswith('.'))
