"""Listing, fingerprinting and safely writing files."""

import hashlib
import json
import os
import unicodedata
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from .errors import InputError, raise_faults, require_version

PathLike = str | os.PathLike[str]

OUTPUT_MARKER = '.mmseg_see.json'
PARTIAL_PREFIX = '.partial-'
RECORD_VERSION = 2
CLUTTER = {'__MACOSX', 'Thumbs.db', 'desktop.ini'}


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Our own notes in an output folder."""
    write_atomically(path, json.dumps({'format_version': RECORD_VERSION, **record}))


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        version = record['format_version']
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f'{path}: damaged. Delete it.') from error
    require_version(path, version, RECORD_VERSION)
    return record


def owned_names(folder: Path) -> set[str]:
    """What in ``folder`` this package has written."""
    marker = folder / OUTPUT_MARKER
    return set(read_record(marker)['owns']) if marker.exists() else set()


def list_files(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Files below ``folder``, without clutter or our outputs; only those suffixes, if given."""
    if not folder.is_dir():
        raise InputError(f'{folder}: no such folder.')
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        skipped = owned_names(here) | CLUTTER
        folders[:] = [
            name
            for name in folders
            if not name.startswith('.') and name not in skipped and not _leads_back(here / name)
        ]
        found += [
            here / name
            for name in names
            if not name.startswith('.')
            and name not in skipped
            and (suffixes is None or PurePath(name).suffix.lower() in suffixes)
        ]
    return sorted(found)


def _leads_back(folder: Path) -> bool:
    """Whether it links to a folder that the walk has come through, or to one above that."""
    if not folder.is_symlink():
        return False
    target = folder.resolve()
    return any(passed.resolve().is_relative_to(target) for passed in folder.absolute().parents)


def stem_of(relative: PurePath) -> str:
    """A relative path without its suffix, spelled alike on every system."""
    return unicodedata.normalize('NFC', os.path.splitext(relative.as_posix())[0])


def index_by_stem(folder: Path, paths: list[Path]) -> dict[str, Path]:
    index: dict[str, Path] = {}
    faults = []
    for path in paths:
        first = index.setdefault(stem_of(path.relative_to(folder)), path)
        if first != path:
            faults.append(f'{first} and {path} share a name; rename or move one.')
    raise_faults(faults)
    return index


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open('rb') as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def text_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes ``path`` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}')
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """What ``atomic_path`` left there when its process was killed."""
    for leftover in folder.glob(f'{PARTIAL_PREFIX}{"[0-9a-f]" * 32}*'):
        leftover.unlink()


def to_bytes(data: bytes | str) -> bytes:
    """A file name in the text keeps its bytes, even if they are not UTF-8."""
    return data.encode(errors='surrogateescape') if isinstance(data, str) else data


def portable_name(name: str) -> str:
    """A file name as a UTF-8 locale spells it. An ASCII one has an escape for each byte."""
    return to_bytes(name).decode(errors='surrogateescape')


def local_name(name: str) -> str:
    """A stored file name as this process spells it, whatever locale it was stored in."""
    try:
        return os.fsdecode(os.fsencode(name))
    except UnicodeEncodeError:
        return os.fsdecode(to_bytes(name))


def write_atomically(path: Path, data: bytes | str) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(to_bytes(data))
