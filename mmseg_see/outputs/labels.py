"""What ``label`` and ``fit`` keep beside the masks: scores, uncertainty and the report."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..annotations import Annotation, ReadOptions, Sample, Supervision
from ..annotations.reviewed import FINISHED
from ..annotations.work import Work
from ..review import pictures
from ..review.report import render_report, render_shapes
from ..review.shapes import shapes_of
from ..segmentation import Segmentation
from ..utils.errors import InputError
from ..utils.files import portable_name
from ..utils.images import Size, encode_image, read_rgb, resize
from ..utils.masks import read_grey
from ..utils.progress import map_ahead
from ..utils.spreadsheet import encode_csv
from .edits import StoredMask, absorb_edits
from .folder import OutputFolder
from .migration import migrate
from .records import Record, Row
from .results import Results, report_files, report_stem

if TYPE_CHECKING:
    from ..pseudo_labels.trust import Assessment

THUMBNAIL_SIDE, PHOTO_SIDE, DOUBT_SIDE = 128, 1600, 224
NO_DOUBT = np.zeros((1, 1), np.float32)


class LabelResults(Results):
    def __init__(self, folder: OutputFolder, exports: Sequence[str] = ()) -> None:
        if folder.holds('probabilities') and folder.holds('masks'):
            raise InputError(
                f'{folder.path}: holds the masks from `predict`. Choose another output folder.'
            )
        folder.reserve(['uncertainty', 'report_files', 'scores.csv', 'report.html'])
        super().__init__(folder, exports)
        migrate(self)

    def take_in(self, samples: Sequence[Sample]) -> None:
        """Get ready for these images, and note the masks that were edited since the last call."""
        known = [(self.records[s.name], record_of(s)) for s in samples if s.name in self.records]
        self.refuse_other_images([old for old, new in known if _is_other_image(old, new)])
        for old, new in known:
            if old.image != new.image:
                self.update(replace(old, image=new.image, digest=new.digest))
        self.take_in_edits(map(record_of, samples))

    def take_in_edits(self, candidates: Iterable[Record] = ()) -> None:
        for name in absorb_edits(self, candidates):
            self.folder.write(*_uncertainty(name, NO_DOUBT, self.records[name].size))
            self._redraw(name, Annotation())

    def _redraw(self, name: str, annotation: Annotation) -> None:
        """Its part of the report, from what is stored."""
        path, found = Path(self.records[name].image), self.read(name)
        image = read_rgb(path) if path.is_file() else np.zeros((*found.size, 3), np.uint8)
        for file, content in _pictures(name, image, annotation, found, self.doubt_of(name)).items():
            self.folder.write(file, content)

    def doubt_of(self, name: str) -> np.ndarray:
        path = self.folder.path / f'uncertainty/{name}.png'
        return resize(read_grey(path), (DOUBT_SIDE,) * 2) / 255 if path.exists() else NO_DOUBT

    def as_edited(self, sample: Sample) -> Sample:
        """The sample with its edited mask as its annotation, if it has one."""
        if not self.is_edited(sample.name):
            return sample
        mask = StoredMask(self.path_of(sample.name), self.records[sample.name].size)
        return replace(sample, entries=[(mask, ReadOptions())], supervision=Supervision.COMPLETE)

    def write_label(
        self,
        record: Record,
        image: np.ndarray,
        annotation: Annotation,
        segmentation: Segmentation,
        doubt: np.ndarray = NO_DOUBT,
    ) -> None:
        files = _pictures(record.name, image, annotation, segmentation, doubt)
        files.update([_uncertainty(record.name, doubt, record.size)])
        self.write(record, segmentation, files)

    def write_lists(self, samples: Sequence[Sample]) -> list[Row]:
        """Everything that covers all images. Returns their rows, least trusted first."""
        rows = (record.row for record in self.listed())
        ranked = sorted(filter(None, rows), key=lambda row: row.trust)
        header = [column.name for column in fields(Row)]
        self.folder.write('scores.csv', encode_csv(header, map(astuple, ranked)))
        self._write_report(ranked, {sample.name: sample for sample in samples})
        self.write_exports()
        return ranked

    def _write_report(self, ranked: Sequence[Row], samples: dict[str, Sample]) -> None:
        def redraw(name: str) -> None:
            self._redraw(name, samples[name].read_annotation() if name in samples else Annotation())

        # Earlier versions kept no outlines for the report.
        lacking = [x.name for x in ranked if not self.folder.is_listed(report_files(x.name)[-1])]
        list(map_ahead(redraw, lacking))
        items = [
            vars(row)
            | {
                'name': portable_name(row.name),
                'file': self.records[row.name].file_name,
                'files': report_stem(row.name),
            }
            for row in ranked
        ]
        self.folder.write('report.html', render_report(items, self.class_names))


def finished_row(sample: Sample, area: float) -> Row:
    reason = 'the mask was given'
    if sample.has_no_object:
        reason = 'it was marked as having no object'
    elif sample.reviewed and sample.reviewed.status in FINISHED:
        reason = 'it was accepted in the review'
    return Row(sample.name, sample.kind, True, reason, 1.0, area)


def rated_row(sample: Sample, rated: 'Assessment', area: float) -> Row:
    click = [] if rated.click is None else (rated.click * sample.size[::-1]).astype(int).tolist()
    return Row(sample.name, sample.kind, rated.is_accepted, rated.reason, rated.trust, area, *click)


def record_of(sample: Sample, made_from: str = '', row: Row | None = None) -> Record:
    image = str(sample.path.absolute())
    return Record(sample.name, sample.size, image, sample.digest, made_from=made_from, row=row)


def _is_other_image(old: Record, new: Record) -> bool:
    """An image may be retouched where it lies, or moved; both at once make it another."""
    if old.edited_file and old.size != new.size:  # the edit stays, and would not fit
        return True
    return old.digest not in ('', new.digest) and old.image != new.image


def _pictures(
    name: str, image: np.ndarray, annotation: Annotation, found: Segmentation, doubt: np.ndarray
) -> dict[str, bytes]:
    photo = pictures.thumbnail(image, PHOTO_SIDE) if max(found.size) > PHOTO_SIDE else image
    small = pictures.with_mask(pictures.thumbnail(photo, THUMBNAIL_SIDE), found.classes)
    work = Work() if annotation.is_complete else Work.of(annotation, found.size, found.class_names)
    shapes = render_shapes(report_stem(name), shapes_of(found, work, doubt))
    contents = encode_image(small, '.jpg'), encode_image(photo, '.jpg'), shapes.encode()
    return dict(zip(report_files(name), contents, strict=True))


def _uncertainty(name: str, doubt: np.ndarray, size: Size) -> tuple[str, bytes]:
    levels = resize((doubt * 255).round().astype(np.uint8), size)
    return f'uncertainty/{name}.png', encode_image(levels, '.png')
