"""Finds annotation files and hands each to its format's reader."""

import json
import zipfile
from collections.abc import Collection
from pathlib import Path

from ..utils.blame import blaming
from ..utils.errors import InputError
from ..utils.files import list_files, stem_of
from ..utils.images import IMAGE_SUFFIXES
from .drawing import Drawing
from .formats import coco, cvat, label_studio, labelme, yolo
from .formats.pixels import PixelFile, classes_of_files
from .options import ReadOptions
from .pairing import ImageIndex

Entry = Drawing | PixelFile

EXPORT_SUFFIXES = ('.json', '.xml', '.zip', '.txt')
# Lists and notes that tools and data sets keep beside the annotations.
COMPANIONS = {'notes.json', 'classes.txt', 'train.txt', 'val.txt', 'test.txt', 'readme.txt'}
MAX_EXPORT_BYTES = 2**30


def find_entries(
    location: Path,
    options: ReadOptions,
    photos: Collection[Path],
    index: ImageIndex,
    faults: list[str],
) -> list[Entry]:
    """The annotations in a folder or file. Unreadable files are added to ``faults``.

    ``photos`` are the resolved paths of the images, which may share the folder.
    """
    if not location.exists():
        raise InputError(f'{location}: no such file or folder.')
    folder = location if location.is_dir() else location.parent
    suffixes = EXPORT_SUFFIXES + IMAGE_SUFFIXES
    files = list_files(folder, suffixes) if location.is_dir() else [location]
    projects = yolo.Projects(folder, options.class_list.names[1:])
    drawings: list[Drawing] = []
    rows: list[Drawing] = []
    for path in files:
        suffix, stem = path.suffix.lower(), stem_of(path.relative_to(folder))
        stem = strip_affixes(stem, options) or path.stem
        try:
            if suffix == '.txt':
                if (text := _label_text(path, index.knows(stem))) is not None:
                    rows.append(yolo.read(text, str(path), stem, projects.of(path)))
            elif suffix not in IMAGE_SUFFIXES and path.name.lower() not in COMPANIONS:
                drawings += _read_export(path, stem)
        except InputError as error:
            if str(error) not in faults[-1:]:  # a broken data.yaml fails every file
                faults.append(str(error))
    drawings += yolo.settle_oriented_boxes(rows)

    pictures = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    if drawings:  # beside a tool's own files lie its copies of the photos
        pictures = [p for p in pictures if p.suffix.lower() == '.png' and p.parent.name != 'images']
    pictures = [path for path in pictures if path.resolve() not in photos]
    return [*drawings, *_pixel_files(folder, pictures, options)]


def _label_text(path: Path, names_an_image: bool) -> str | None:
    """None for notes and lists, which neither hold YOLO's rows nor are named after an image."""
    with blaming(path):
        _require_sane_size(path.stat().st_size)
        text = path.read_text(encoding='utf-8-sig', errors='replace')
    is_expected = names_an_image and path.name.lower() not in COMPANIONS
    return text if is_expected or yolo.holds_rows(text) else None


def strip_affixes(stem: str, options: ReadOptions) -> str | None:
    """The image's stem, or None if the name lacks the stated prefix or suffix."""
    folder, slash, name = stem.rpartition('/')
    if not (name.startswith(options.prefix) and name.endswith(options.suffix)):
        return None
    return folder + slash + name.removeprefix(options.prefix).removesuffix(options.suffix)


def _pixel_files(folder: Path, files: list[Path], options: ReadOptions) -> list[Entry]:
    by_stem = [(stem_of(path.relative_to(folder)), path) for path in files]
    halves = {stem.partition('/')[0] for stem, _ in by_stem}
    if halves >= {'gt', 'mask'} and options.pixels in (None, 'scribbles'):
        return [
            PixelFile(path, stem[3:], folder / 'mask' / path.relative_to(folder / 'gt'))
            for stem, path in by_stem
            if stem.startswith('gt/')
        ]
    stems = {path: own for stem, path in by_stem if (own := strip_affixes(stem, options))}
    listed = classes_of_files(folder, list(stems), options) if stems else None
    return [PixelFile(path, stem, class_list=listed) for path, stem in stems.items()]


def _read_export(path: Path, stem: str) -> list[Drawing]:
    with blaming(path):
        _require_sane_size(path.stat().st_size)
        if path.suffix.lower() != '.zip':
            return _parse(path.read_bytes(), str(path), stem)
        # Members are read into memory; nothing is extracted.
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if _is_export(Path(m.filename))]
            if not members:
                raise ValueError('holds no XML or JSON export; unpack it first')
            _require_sane_size(sum(member.file_size for member in members))
            drawings = []
            for member in members:
                with archive.open(member) as file:
                    content = file.read(member.file_size)
                source = f'{path}/{member.filename}'
                drawings += _parse(content, source, Path(member.filename).stem)
            return drawings


def _is_export(member: Path) -> bool:
    hidden = member.name.startswith('.') or member.name.lower() in COMPANIONS
    return member.suffix.lower() in ('.xml', '.json') and not hidden


def _require_sane_size(size: int) -> None:
    if size > MAX_EXPORT_BYTES:
        raise ValueError('past the limit of 1 GB for one annotation file; export in parts')


def _parse(content: bytes, source: str, stem: str) -> list[Drawing]:
    if source.lower().endswith('.xml'):
        return cvat.read(content, source)
    try:
        document = json.loads(content)
    except ValueError as error:
        raise ValueError(f'not valid JSON ({error})') from error
    if isinstance(document, list):
        return label_studio.read(document, source)
    if isinstance(document, dict) and 'shapes' in document:
        return [labelme.read(document, source, stem)]
    if isinstance(document, dict) and 'images' in document:
        return coco.read(document, source)
    raise ValueError('not a LabelMe, COCO or Label Studio file')
