"""Where SAM's embeddings are kept: ``<folder>/<model>/<key>.v1.embedding``."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from .files import PathLike

FORMAT_VERSION = 1
EXTENSION = '.embedding'
SUFFIX = f'.v{FORMAT_VERSION}{EXTENSION}'
NAME_FILE = 'name.txt'  # which SAM a model's folder belongs to, for people


def cache_folder(chosen: PathLike | None = None) -> Path:
    chosen = chosen or os.environ.get('MMSEG_SEE_CACHE')
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path('mmseg_see')


def entries(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Of every model and version, with those that a killed job left half written."""
    for path in folder.glob(f'{"[0-9a-f]" * 32}/*{EXTENSION}'):
        with suppress(FileNotFoundError):  # another job renamed or pruned it
            yield path, path.stat()
