"""Shows and prunes the embedding cache."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ..utils.cache_folder import NAME_FILE, cache_folder, entries
from ..utils.errors import InputError
from ..utils.files import PathLike


@dataclass(frozen=True)
class CachedModel:
    name: str
    folder: Path
    embeddings: int
    gigabytes: float


def cache(folder: PathLike | None = None, *, max_gb: float | None = None) -> list[CachedModel]:
    """What the cache holds, after deleting its oldest embeddings down to ``max_gb``."""
    if max_gb is not None and max_gb < 0:
        raise InputError(f'max_gb is {max_gb}; use 0 to empty the cache.')
    sizes = defaultdict(list)
    total = 0
    for path, stat in sorted(entries(cache_folder(folder)), key=lambda e: -e[1].st_mtime):
        total += stat.st_size
        if max_gb is not None and total > max_gb * 2**30:
            path.unlink(missing_ok=True)
        else:
            sizes[path.parent].append(stat.st_size)
    return [CachedModel(_name(model), model, len(s), sum(s) / 2**30) for model, s in sizes.items()]


def _name(model: Path) -> str:
    note = model / NAME_FILE
    return note.read_text(encoding='utf-8') if note.exists() else model.name
