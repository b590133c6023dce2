"""A folder of masks, as ``label``, ``fit`` and ``predict`` fill it, call after call."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ..annotations import ONE_CLASS
from ..segmentation import Segmentation
from ..utils.errors import InputError, abridge
from ..utils.files import portable_name, read_record, text_digest, write_record
from ..utils.images import encode_image
from ..utils.masks import encode_class_map
from . import coco, labelme, yolo
from .folder import OutputFolder
from .records import Record, objects_from_json, objects_to_json

RECORDS = '.records'
CLASS_RECORD = f'{RECORDS}/.classes.json'
TEACHER_FILE, TRACER_FILE = '.teacher.json', '.tracer.json'  # among the records
EXPORTS = {'coco': 'coco.json', 'yolo': 'yolo', 'labelme': 'labelme'}
logger = logging.getLogger('mmseg_see')


def chosen_exports(**wanted: bool) -> list[str]:
    return [name for name in EXPORTS if wanted[name]]


def mask_of(name: str) -> str:
    return f'masks/{name}.png'


def class_map_of(name: str) -> str:
    return f'classes/{name}.png'


def report_stem(name: str) -> str:
    """Hashed, so that no file name can end up in a URL."""
    return f'report_files/{text_digest(portable_name(name))}'


def report_files(name: str) -> list[str]:
    """Its thumbnail, its photo and its outlines."""
    return [report_stem(name) + suffix for suffix in ('.jpg', '.photo.jpg', '.js')]


class Results:
    """Each image has a record, from which the files that list all images are made.

    Args:
        folder: Already claimed.
        exports: The names in ``EXPORTS`` to write. One that is there is kept up to date.
    """

    def __init__(self, folder: OutputFolder, exports: Collection[str] = ()) -> None:
        self.folder = folder
        self.exports = [x for x, name in EXPORTS.items() if x in exports or folder.holds(name)]
        folder.reserve(['masks', RECORDS, *(EXPORTS[name] for name in self.exports)])
        paths = (folder.path / RECORDS).glob('[!.]*.json')
        records = (Record.from_json(read_record(path)['record']) for path in paths)
        self.records = {record.name: record for record in records}
        path = folder.path / CLASS_RECORD
        listing = read_record(path) if path.exists() else {}
        self.class_names = tuple(listing.get('names', ONE_CLASS))
        # The same, unless classes are merged: then what they were, to go back to.
        self.numbering = tuple(listing.get('numbering', ONE_CLASS))
        self._is_renumbering = listing.get('is_renumbering', False)

    def classes_to_keep(self, redone: Collection[str]) -> tuple[str, ...]:
        """The class names that the masks that stay need, in their order; none if none stay."""
        staying = (x for x in self.records.values() if x.edited_file or x.name not in redone)
        used = {name for record in staying for name in record.classes}
        first = self.numbering if used & set(self.numbering) else ONE_CLASS[:1]
        return (*first, *sorted(used - set(first))) if used else ()

    def require_classes(self, names: tuple[str, ...], redone: Collection[str]) -> None:
        """For a model, whose classes cannot be numbered to suit the masks that stay."""
        kept = self.classes_to_keep(redone)
        is_one_class = len(kept) == len(names) == 2 and ONE_CLASS in (kept, names)
        if names[: len(kept)] != kept and not is_one_class:
            raise InputError(
                f'{self.folder.path}: holds masks of {abridge(kept[1:], 30)}, but the checkpoint '
                f'has {abridge(names[1:], 30)}. Choose another output folder.'
            )

    def set_classes(self, names: tuple[str, ...]) -> None:
        """Write ``classes.txt``, and renumber the class maps that are there."""
        if len(names) > 2:
            self.folder.reserve(['classes', 'classes.txt'])
        is_changed = self._is_renumbering or names != self.class_names
        self.class_names = names
        self.numbering = self.numbering if names == ONE_CLASS else names
        if is_changed:
            self._store_classes(is_renumbering=True)  # so that a rerun finishes this after a kill
            for record in list(self.records.values()):
                self._renumber(record)
            self._store_classes(is_renumbering=False)
        if self.has_class_maps:
            self.folder.write('classes.txt', ''.join(f'{name}\n' for name in names))
        elif self.folder.holds('classes.txt'):
            self.folder.remove('classes.txt')

    def _renumber(self, record: Record) -> None:
        found = self.read(record.name)
        if not self.has_class_maps and ONE_CLASS[1] in record.classes:
            self.remember(record, found)  # an unnamed object is of the only class
        if record.edited_file != class_map_of(record.name):
            self._write_class_map(record.name, found)

    def _store_classes(self, is_renumbering: bool) -> None:
        self._is_renumbering = is_renumbering
        listing = {'names': self.class_names, 'numbering': self.numbering}
        write_record(self.folder.path / CLASS_RECORD, listing | {'is_renumbering': is_renumbering})

    @property
    def has_class_maps(self) -> bool:
        return len(self.class_names) > 2

    def refuse_other_images(self, clashes: Sequence[Record]) -> None:
        if clashes:
            raise InputError(
                f'{self.folder.path}: holds the masks of other images with the same names: '
                f'{abridge(record.name for record in clashes)} (the first was {clashes[0].image}). '
                'Choose another output folder.'
            )

    def is_edited(self, name: str) -> bool:
        return name in self.records and self.records[name].edited_file is not None

    def is_current(self, name: str, made_from: str) -> bool:
        record = self.records.get(name)
        files = [mask_of(name), *([class_map_of(name)] if self.has_class_maps else [])]
        is_there = all((self.folder.path / file).exists() for file in files)
        return record is not None and record.made_from == made_from and is_there

    def write(
        self, record: Record, segmentation: Segmentation, others: Mapping[str, bytes]
    ) -> Record:
        """One image's mask, class map and record, and ``others`` of its files by name."""
        name = record.name
        if name in self.records:  # until all is written, a rerun must redo this image
            self.update(replace(self.records[name], made_from=''))
        if record.edited_file != mask_of(name):
            self.folder.write(mask_of(name), encode_image(segmentation.mask, '.png'))
        if record.edited_file != class_map_of(name):
            self._write_class_map(name, segmentation)
        for file, content in others.items():
            self.folder.write(file, content)
        return self.remember(record, segmentation)

    def read(self, name: str, class_names: Sequence[str] = ()) -> Segmentation:
        """Numbered by ``class_names``; by default the folder's."""
        names = class_names or self.class_names
        objects = objects_from_json(read_record(self.path_of(name))['objects'], names)
        return Segmentation(self.records[name].size, names, objects)

    def listed(self) -> list[Record]:
        """By name, and without the images whose masks the user has deleted."""
        names = sorted(n for n in self.records if (self.folder.path / mask_of(n)).exists())
        return [self.records[name] for name in names]

    def read_all(self) -> Iterator[tuple[Record, Segmentation]]:
        return ((record, self.read(record.name)) for record in self.listed())

    def prune(self, kept: Collection[str]) -> None:
        """Delete the results of all other images, unless their masks were edited."""
        gone = sorted(n for n, x in self.records.items() if n not in kept and not x.edited_file)
        for name in gone:
            files = [mask_of(name), class_map_of(name), f'uncertainty/{name}.png']
            for file in [*files, *report_files(name), labelme.file_of(name), yolo.file_of(name)]:
                if file.partition('/')[0] == 'masks' or self.folder.is_listed(file):
                    self.folder.remove(file)
            yolo.unlink_image(self.folder, self.records.pop(name))
            self.path_of(name).unlink()
        if gone:
            logger.warning(f'Deleted the masks of {len(gone)} images: {", ".join(gone)}.')

    def write_exports(self) -> None:
        writers = {'coco': coco.write, 'yolo': yolo.write, 'labelme': labelme.write}
        for name in self.exports:
            writers[name](self.folder, self.class_names, self.read_all())

    def _write_class_map(self, name: str, segmentation: Segmentation) -> None:
        if self.has_class_maps:
            self.folder.write(class_map_of(name), encode_class_map(segmentation.classes))
        elif self.folder.is_listed(class_map_of(name)):
            self.folder.remove(class_map_of(name))

    def remember(self, record: Record, segmentation: Segmentation) -> Record:
        """Store the record and its objects, and write no other file."""
        used = sorted({segmentation.class_names[item.category] for item in segmentation.objects})
        record = self.records[record.name] = replace(record, classes=used)
        stored = {'record': asdict(record), 'objects': objects_to_json(segmentation)}
        write_record(self.path_of(record.name), stored)
        return record

    def update(self, record: Record) -> None:
        """Store the record, and keep its objects as they are."""
        path, self.records[record.name] = self.path_of(record.name), record
        write_record(path, {'record': asdict(record), 'objects': read_record(path)['objects']})

    def path_of(self, name: str) -> Path:
        return self.folder.path / RECORDS / f'{text_digest(portable_name(name))}.json'
