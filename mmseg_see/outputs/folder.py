"""Output folders in which nothing is lost: not the user's files, their edits, or older results."""

import hashlib
import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ..utils.errors import InputError, abridge
from ..utils.files import (
    OUTPUT_MARKER,
    PathLike,
    file_digest,
    owned_names,
    remove_partial_files,
    to_bytes,
    write_atomically,
    write_record,
)
from .ledger import Ledger

EARLIER = 'earlier'
logger = logging.getLogger('mmseg_see')


class OutputFolder:
    """Made by ``claim``. Names are paths below the folder, with forward slashes."""

    def __init__(self, path: Path, inputs: Iterable[PathLike | None]) -> None:
        self.path = path
        self.ledger = Ledger(path / '.mmseg_see.files')
        self.left_alone: list[str] = []
        self.aside: Path | None = None
        self._inputs = [Path(source).resolve() for source in inputs if source is not None]
        self._lock = threading.Lock()

    def reserve(self, names: Iterable[str]) -> None:
        """Reserved names are skipped when a folder is searched for inputs."""
        owned, names = owned_names(self.path), sorted(names)
        for name in names:
            target = self.path / name
            if any(source.is_relative_to(target.resolve()) for source in self._inputs):
                raise InputError(f'{target}: is an input too. Choose another output folder.')
            in_use = target.is_file() or (target.is_dir() and any(target.iterdir()))
            if in_use and name not in owned:
                raise InputError(
                    f'{target}: exists, and was not written by mmseg-see. '
                    'Choose another output folder.'
                )
            if self.is_edited(name):
                raise InputError(
                    f'{target}: has changed since mmseg-see wrote it, and would be replaced. '
                    'Rename or delete it, or choose another output folder.'
                )
        write_record(self.path / OUTPUT_MARKER, {'owns': sorted({*owned, *names})})

    def holds(self, name: str) -> bool:
        """Whether a command has written this file or folder, and it is still there."""
        return name in owned_names(self.path) and (self.path / name).exists()

    def is_listed(self, name: str) -> bool:
        return bool(self.ledger.digests.get(name))

    def is_edited(self, name: str) -> bool:
        path = self.path / name
        if not self.is_listed(name) or not path.is_file():
            return False
        return file_digest(path) not in self.ledger.digests[name]

    def write(self, name: str, content: bytes | str) -> None:
        """An edited file is left as it is, and one of unknown origin is set aside."""
        data, path = to_bytes(content), self.path / name
        digest = hashlib.sha256(data).hexdigest()
        present = file_digest(path) if path.exists() else None
        if present not in (None, digest, *self.ledger.digests.get(name, [])):
            if self.is_listed(name):
                self.left_alone.append(name)
                return
            self.set_aside(name)
        self.ledger.announce(name, digest)
        if present != digest:
            write_atomically(path, data)
        self.ledger.settle(name, digest)

    def remove(self, name: str) -> None:
        """With the same care as ``write``."""
        if self.is_edited(name):
            self.left_alone.append(name)
        elif self.is_listed(name):
            (self.path / name).unlink(missing_ok=True)
            self.ledger.settle(name, None)
        else:
            self.set_aside(name)

    def set_aside(self, name: str) -> None:
        """Move a file or folder to ``earlier/<date>/``, if it is there."""
        if not (self.path / name).exists():
            return
        with self._lock:
            if self.aside is None:
                self.reserve([EARLIER])
                places = (self.path / EARLIER / f'{time.strftime("%F")}_{n}' for n in count(1))
                self.aside = next(place for place in places if not place.exists())
        (self.aside / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).rename(self.aside / name)
        self.ledger.settle(name, None)


@contextmanager
def claim(
    out: PathLike, names: Iterable[str], inputs: Iterable[PathLike | None] = ()
) -> Iterator[OutputFolder]:
    """Lock the folder ``out``, and reserve ``names`` in it.

    A name is refused if an input lies under it, if it exists and no command of this
    package wrote it, or if it is a file that was edited since.
    """
    with locked(Path(out)):
        folder = OutputFolder(Path(out), inputs)
        folder.reserve(names)
        for parent in {(folder.path / name).parent for name in folder.ledger.digests}:
            remove_partial_files(parent)
        try:
            yield folder
        finally:
            folder.ledger.compact()
            if folder.aside:
                logger.info(f'Earlier results were moved to {folder.aside}.')
            if folder.left_alone:
                logger.warning(f'Edited, and so left alone: {abridge(sorted(folder.left_alone))}.')


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One command at a time. The system frees the lock if its holder is killed."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f'{folder}: the output must be a folder.')
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / '.mmseg_see.lock')
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f'{folder}: another mmseg-see command is writing here. Wait for it, or choose '
            'another output folder.'
        ) from error
    try:
        yield
    finally:
        lock.release()


def require_apart(output: PathLike, inputs: Iterable[PathLike], suffix: str) -> Path:
    """For a single output file that the user named."""
    path = Path(output)
    if path.suffix.lower() != suffix:
        raise InputError(f'{path}: this output file must end in {suffix}.')
    if any(path.resolve() == Path(source).resolve() for source in inputs):
        raise InputError(f'{path}: is an input too. Choose another name.')
    return path
