"""The version that checkpoints carry, and loading them as plain data."""

from pathlib import Path
from typing import Any

import numpy as np

from ..utils.errors import InputError, require_version
from ..utils.torch_files import read_torch_file

FORMAT_VERSION = 2
VERSION_KEY = 'mmseg_see_format'  # in checkpoint['meta']
POOL_KEY = 'label_pool'
LEARNT_KEY = 'quick_teacher'


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Ready for a Runner to load or resume from. The file need not be trusted."""
    if not path.is_file():
        raise InputError(f'{path}: no such file.')
    checkpoint = read_torch_file(path)
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get('meta', {}), dict):
        raise InputError(f'{path}: not a checkpoint.')
    require_known_version(checkpoint, path)
    checkpoint.get('meta', {}).pop('config', None)  # Runner.resume would execute it
    _drop_log_history(checkpoint.get('message_hub'))
    return checkpoint


def _drop_log_history(hub: object) -> None:
    """It is not read, and the Runner would warn about each of its keys."""
    if isinstance(hub, dict) and isinstance(hub.get('log_scalars'), dict):
        if isinstance(hub.get('resumed_keys'), dict):
            for key in hub['log_scalars']:
                hub['resumed_keys'].pop(key, None)
        hub['log_scalars'] = {}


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
