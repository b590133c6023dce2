"""A folder of masks, as ``label``, ``fit`` and ``predict`` fill it, call after call."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ..annotations import ONE_CLASS
from ..segmentation import Segmentation
from ..utils.errors import InputError, abridge
from ..utils.files import read_record, text_digest, write_record
from ..utils.images import encode_image
from ..utils.masks import encode_class_map
from . import coco, labelme, yolo
from .folder import OutputFolder
from .records import Record, objects_from_json, objects_to_json

RECORDS = '.records'
EXPORTS = {'coco': 'coco.json', 'yolo': 'yolo', 'labelme': 'labelme'}
logger = logging.getLogger('mmseg_see')


def chosen_exports(**wanted: bool) -> list[str]:
    return [name for name in EXPORTS if wanted[name]]


def mask_of(name: str) -> str:
    return f'masks/{name}.png'


def class_map_of(name: str) -> str:
    return f'classes/{name}.png'


def picture_of(name: str) -> str:
    """Hashed, so that no file name can end up in a URL."""
    return f'report_files/{text_digest(name)}.jpg'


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
        stored = map(read_record, (folder.path / RECORDS).glob('[!.]*.json'))
        self.records = {x['record']['name']: Record.from_json(x['record']) for x in stored}
        listing = folder.path / RECORDS / '.classes.json'
        self.class_names = tuple(read_record(listing)['names'] if listing.exists() else ONE_CLASS)

    def classes_to_keep(self, redone: Collection[str]) -> tuple[str, ...]:
        """The class names that must keep their numbers, for the sake of masks that stay."""
        stays = any(
            x.edited_file or x.name not in redone for x in self.records.values() if x.classes
        )
        return self.class_names if stays and self.class_names != ONE_CLASS else ()

    def set_classes(self, names: Sequence[str]) -> None:
        """Renumber the class maps that are there, if need be."""
        before, self.class_names = self.class_names, tuple(names)
        if self.has_class_maps:
            self.folder.reserve(['classes', 'classes.txt'])
            self.folder.write('classes.txt', ''.join(f'{name}\n' for name in names))
        elif self.folder.holds('classes.txt'):
            self.folder.remove('classes.txt')
        if len(before) == 2 or before != self.class_names[: len(before)]:
            for name in self.records if before != self.class_names else ():
                self._write_class_map(name, self.read(name))
        write_record(self.folder.path / RECORDS / '.classes.json', {'names': self.class_names})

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
            self.remember(replace(self.records[name], made_from=''), self.read(name))
        if record.edited_file != mask_of(name):
            self.folder.write(mask_of(name), encode_image(segmentation.mask, '.png'))
        if record.edited_file != class_map_of(name):
            self._write_class_map(name, segmentation)
        for file, content in others.items():
            self.folder.write(file, content)
        return self.remember(record, segmentation)

    def read(self, name: str) -> Segmentation:
        objects = objects_from_json(read_record(self._path(name))['objects'], self.class_names)
        return Segmentation(self.records[name].size, self.class_names, objects)

    def read_all(self) -> Iterator[tuple[Record, Segmentation]]:
        return ((self.records[name], self.read(name)) for name in sorted(self.records))

    def prune(self, kept: Collection[str]) -> None:
        """Delete the results of all other images, unless their masks were edited."""
        gone = sorted(n for n, x in self.records.items() if n not in kept and not x.edited_file)
        for name in gone:
            files = [mask_of(name), class_map_of(name), f'uncertainty/{name}.png', picture_of(name)]
            for file in [*files, labelme.file_of(name), yolo.file_of(name)]:
                if file.partition('/')[0] == 'masks' or self.folder.is_listed(file):
                    self.folder.remove(file)
            yolo.unlink_image(self.folder, self.records.pop(name))
            self._path(name).unlink()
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
        """Store the record alone."""
        used = sorted({segmentation.class_names[item.category] for item in segmentation.objects})
        record = self.records[record.name] = replace(record, classes=used)
        stored = {'record': asdict(record), 'objects': objects_to_json(segmentation)}
        write_record(self._path(record.name), stored)
        return record

    def _path(self, name: str) -> Path:
        return self.folder.path / RECORDS / f'{text_digest(name)}.json'
