"""Matches the names in annotations to image files, as text only."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from ..utils.errors import InputError, abridge
from ..utils.files import stem_of
from ..utils.images import IMAGE_SUFFIXES
from .layout import ALIASES

Parts = tuple[str, ...]
# Folders that say what kind of file they hold, and not which image is meant.
PLAIN_FOLDERS = {
    *(name for role in ALIASES.keys() - {'train', 'val', 'test'} for name in ALIASES[role]),
    *('', '.', '..', 'labels', 'annotations', 'data', 'default', 'jpegimages', 'obj_train_data'),
}  # fmt: skip
UPLOAD_FOLDER = re.compile(r'.*\bupload/(\d+/)?')  # Label Studio's
UPLOAD_HASH = re.compile(r'^[0-9a-f]{8}(-|__)')
ROBOFLOW_HASH = re.compile(r'(_[A-Za-z]{3,4})?\.rf\.[0-9A-Za-z]+$')


class Match(NamedTuple):
    stem: str  # the image's
    is_renamed: bool = False  # found only once a tool's changes to the name were undone
    outer_folder: str = ''  # which the annotation names above those that the image has


class ImageIndex:
    """Looks up images by the tail of a path, since exports hold other machines' paths.

    Two paths fit if one ends with the other, so siteB/a is never siteA/a.
    """

    def __init__(self, stems: Iterable[str]) -> None:
        self._stems = set(stems)
        # By whether the name is a renamed one, and by the folders and the name.
        self._whole: dict[tuple[bool, Parts], list[str]] = defaultdict(list)
        self._tails: dict[tuple[bool, Parts], list[str]] = defaultdict(list)
        for stem in sorted(self._stems):
            folders, name = split(stem)
            for is_renamed, own in ((False, name), *((True, n) for n in _as_tools_rename(name))):
                self._whole[is_renamed, (*folders, own)].append(stem)
                for start in range(len(folders) + 1):
                    self._tails[is_renamed, (*folders[start:], own)].append(stem)

    def knows(self, stem: str) -> bool:
        """Whether an image in any folder has this name."""
        return any((renamed, (name,)) in self._tails for renamed, name in _readings(split(stem)[1]))

    def find(self, stem: str | None, names: Iterable[str], source: str) -> Match | None:
        """An annotation's image, by its file's ``stem`` or a name in it."""
        paths = [stem_of(PurePosixPath(name.replace('\\', '/'))) for name in names if name]
        ambiguous: list[str] = []
        for path in filter(None, (stem, *paths)):
            for own in (path, re.sub(r'(^|/)labels/', r'\1images/', path)):  # as Ultralytics does
                if own in self._stems:
                    return Match(own)
            found, is_renamed, outer_folder = self._closest(path)
            if len(found) == 1:
                return Match(found[0], is_renamed, outer_folder)
            if not found and path is stem and self.knows(path):
                return None  # y/a.json is not for x/a.jpg, though it says "a.jpg" inside
            ambiguous = ambiguous or found
        if ambiguous:
            raise InputError(
                f'{source}: could belong to {abridge(ambiguous[:3])}. Put it in a subfolder '
                "named like its image's."
            )
        return None

    def _closest(self, path: str) -> tuple[list[str], bool, str]:
        folders, written = split(UPLOAD_FOLDER.sub('', path))
        for is_renamed, name in _readings(written):
            key = is_renamed, (*folders, name)
            if found := self._whole.get(key) or self._tails.get(key):
                return found, is_renamed, ''
            for start in range(1, len(folders) + 1):
                if found := self._whole.get((is_renamed, (*folders[start:], name))):
                    return found, is_renamed, folders[start - 1]
        return [], False, ''


def split(path: str) -> tuple[Parts, str]:
    """The folders that tell images apart, and the name."""
    *folders, name = path.split('/')
    return tuple(f for f in map(str.casefold, folders) if f not in PLAIN_FOLDERS), name


def _as_tools_rename(name: str) -> set[str]:
    label_studio = re.sub(r'[^-\w.]', '', name.replace(' ', '_'))
    roboflow = re.sub(r'\W+', '-', name)
    return {name, label_studio, roboflow}


def _readings(name: str) -> Iterator[tuple[bool, str]]:
    """The name as it is, then without what tools add to it."""
    yield from ((False, name), (True, name))
    if name.lower().endswith(IMAGE_SUFFIXES):  # a.jpg.txt
        yield True, (name := name.rpartition('.')[0])
    for added in (ROBOFLOW_HASH, UPLOAD_HASH):
        yield True, (name := added.sub('', name))
