"""The version that checkpoints carry, and loading them as plain data."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..utils.errors import InputError, require_version

FORMAT_VERSION = 1
VERSION_KEY = 'mmseg_see_format'  # in checkpoint['meta']
POOL_KEY = 'label_pool'


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f'{path}: no such file.')
    try:
        mappable = zipfile.is_zipfile(path)
        checkpoint = torch.load(str(path), 'cpu', weights_only=True, mmap=mappable)
    except Exception as error:
        raise InputError(
            f'{path}: damaged, not a checkpoint, or holding objects other than tensors '
            f'and plain values, which could run code ({type(error).__name__}).'
        ) from error
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get('meta', {}), dict):
        raise InputError(f'{path}: not a checkpoint.')
    require_known_version(checkpoint, path)
    return checkpoint


def require_known_version(checkpoint: dict[str, Any], source: object) -> None:
    version = checkpoint.get('meta', {}).get(VERSION_KEY, FORMAT_VERSION)
    require_version(source, version, FORMAT_VERSION)


def plain(value: Any) -> Any:
    """``value`` in built-in types, which any torch loads with ``weights_only``."""
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [plain(inner) for inner in value]
    if isinstance(value, tuple):
        return tuple(plain(inner) for inner in value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
