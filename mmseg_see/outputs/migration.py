"""Opens output folders of format version 1, which kept neither objects nor digests."""

from ..annotations import ONE_CLASS
from ..segmentation import Segmentation
from ..utils.files import read_record
from ..utils.images import size_of
from ..utils.masks import read_mask
from .records import Record, Row
from .results import Results, mask_of


def migrate(results: Results) -> None:
    """Give each old mask a record. The masks themselves are not touched."""
    folder = results.folder
    for path in sorted((folder.path / 'report_files').glob('[!.]*.json')):
        row = Row(**read_record(path)['row'])
        if _is_within(results, row.name) and (folder.path / mask_of(row.name)).exists():
            _remember(results, row.name, row)
        path.unlink()
    if folder.holds('probabilities') and not folder.ledger.digests:
        masks = folder.path / 'masks'
        for path in masks.rglob('[!.]*.png'):
            _remember(results, path.relative_to(masks).as_posix().removesuffix('.png'), None)


def _is_within(results: Results, name: str) -> bool:
    root = results.folder.path.resolve()
    return (root / mask_of(name)).resolve().is_relative_to(root)


def _remember(results: Results, name: str, row: Row | None) -> None:
    mask = read_mask(results.folder.path / mask_of(name))
    found = Segmentation.of_classes(mask.view('u1'), ONE_CLASS)
    # The stored area is all that can tell whether somebody has drawn on the mask.
    is_edited = row is not None and row.area != found.area
    edited_file = mask_of(name) if is_edited else None
    results.remember(Record(name, size_of(mask), row=row, edited_file=edited_file), found)
