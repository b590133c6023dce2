"""The folder in which ``mmseg-see review`` saves. It is a source of annotations like any other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..utils.blame import blaming
from ..utils.errors import InputError, require_choice
from ..utils.files import (
    PathLike,
    local_name,
    portable_name,
    read_record,
    text_digest,
    write_record,
)
from ..utils.images import Size
from .options import ReadOptions
from .record import NO_OBJECT, Annotation
from .work import Work

REVIEW, CLASS_FILE = 'review', 'review.json'
OPEN, SKIPPED, ACCEPTED = 'open', 'skipped', 'accepted'
FINISHED = (ACCEPTED, NO_OBJECT)
STATUSES = (OPEN, SKIPPED, *FINISHED)


@dataclass(frozen=True, eq=False)
class Reviewed:
    """One image's file. Its masks stay run-length coded until they are needed."""

    source: str
    name: str
    size: Size
    image: str  # where the image was, and
    digest: str  # its content
    status: str = OPEN
    work: dict[str, Any] | None = None  # None if it was only skipped
    took_in: str = ''  # the digest of the annotation whose marks ``work`` began with, if any
    changed: float | None = None  # once finished: 1 less its IoU with the mask first shown
    time: float = 0.0

    @property
    def replaces_others(self) -> bool:
        """Otherwise its marks add to those of an annotation that the review never saw."""
        return self.work is not None and (self.status in FINISHED or bool(self.took_in))

    def read(self, size: Size, options: ReadOptions, classes: tuple[str, ...]) -> Annotation:
        if self.work is None:
            return Annotation(size)
        if size != self.size:
            raise InputError(
                f'{self.source}: {self.name} was reviewed at {self.size[1]} x {self.size[0]} '
                f'pixels, and now has {size[1]} x {size[0]}. Restore it, or delete this file.'
            )
        with blaming(self.source):
            return Work.from_json(self.work).annotation(size, classes, self.status in FINISHED)

    def require_image(self, path: Path, digest: str) -> None:
        """An image may be retouched where it lies, or moved; both at once make it another."""
        if digest != self.digest and str(path.absolute()) != local_name(self.image):
            raise InputError(
                f'{self.source}: is the review of {self.image}, and {path} is another image of '
                'that name. Choose another output folder.'
            )

    def save(self) -> None:
        write_record(Path(self.source), {k: x for k, x in vars(self).items() if k != 'source'})

    @classmethod
    def load(cls, path: Path) -> 'Reviewed':
        stored = read_record(path)
        del stored['format_version']
        with blaming(path):
            found = cls(str(path), **stored)
            require_choice(f'{path}: the status', found.status, STATUSES)
            return replace(found, name=local_name(found.name), size=tuple(stored['size']))


def is_review(folder: PathLike) -> bool:
    return Path(folder, CLASS_FILE).is_file() and Path(folder, 'images').is_dir()


def file_of(folder: Path, name: str) -> Path:
    return folder / 'images' / f'{text_digest(portable_name(name))}.json'


def read_images(folder: Path) -> list[Reviewed]:
    return [Reviewed.load(path) for path in sorted((folder / 'images').glob('[!.]*.json'))]


def read_classes(folder: Path) -> list[str]:
    """Without the background."""
    with blaming(folder / CLASS_FILE):
        return list(map(str, read_record(folder / CLASS_FILE)['classes']))


def write_classes(folder: Path, names: Sequence[str]) -> None:
    (folder / 'images').mkdir(parents=True, exist_ok=True)
    write_record(folder / CLASS_FILE, {'classes': names})
