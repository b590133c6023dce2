"""Tells the images in a folder from the annotations and other files beside them."""

from collections.abc import Sequence
from pathlib import Path

from ..utils.errors import InputError, abridge
from ..utils.files import PathLike, index_by_stem, list_files, stem_of
from ..utils.images import IMAGE_SUFFIXES
from .class_lists import LIST_SUFFIXES
from .discovery import EXPORT_SUFFIXES, strip_affixes
from .options import ReadOptions

Source = tuple[PathLike, ReadOptions]
NOT_PHOTOS = (*EXPORT_SUFFIXES, *LIST_SUFFIXES, '.csv', '.md', '.cache', '.labels')


def find_photos(location: Path, sources: Sequence[Source] = ()) -> dict[str, Path]:
    """The images by stem, in a folder with its subfolders, or one image."""
    if location.is_file():
        return index_by_stem(location.parent, [location])
    paths = _outside_sources(list_files(location, IMAGE_SUFFIXES), location, sources)
    for source, options in sources:
        if (options.prefix or options.suffix) and Path(source).resolve() == location.resolve():
            stems = {path: stem_of(path.relative_to(location)) for path in paths}
            known = set(stems.values())
            paths = [p for p in paths if strip_affixes(stems[p], options) not in known]
    if not paths:
        skipped = abridge(path.name for path in find_skipped(location, sources))
        others = f' It has {skipped}.' if skipped else ''
        raise InputError(f'{location}: holds no images ({" ".join(IMAGE_SUFFIXES)}).{others}')
    return index_by_stem(location, paths)


def find_skipped(location: Path, sources: Sequence[Source] = ()) -> list[Path]:
    """The files among the images that are neither images, annotations nor clutter."""
    if location.is_file():
        return []
    expected = {*IMAGE_SUFFIXES, *NOT_PHOTOS}
    paths = [path for path in list_files(location) if path.suffix.lower() not in expected]
    return _outside_sources(paths, location, sources)


def describe_skipped(skipped: Sequence[Path]) -> str:
    return printable(f'{len(skipped)} skipped, not read as images: {abridge(skipped)}')


def printable(text: str) -> str:
    """With the bytes of file names that are not UTF-8 spelled out."""
    return text.encode(errors='backslashreplace').decode()


def _outside_sources(paths: list[Path], location: Path, sources: Sequence[Source]) -> list[Path]:
    root = location.resolve()
    for source, _ in sources:
        folder = Path(source).resolve()
        if folder != root and folder.is_relative_to(root):
            inside = location / folder.relative_to(root)
            paths = [path for path in paths if not path.is_relative_to(inside)]
    return paths
