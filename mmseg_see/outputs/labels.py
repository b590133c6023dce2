"""What ``label`` and ``fit`` keep beside the masks: scores, uncertainty and the report."""

from collections.abc import Sequence
from dataclasses import astuple, fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..annotations import Annotation, ReadOptions, Sample, Supervision
from ..review import pictures
from ..review.report import render_report
from ..segmentation import Segmentation
from ..utils.errors import InputError
from ..utils.files import portable_name
from ..utils.images import encode_image, read_rgb, resize, size_of
from ..utils.spreadsheet import encode_csv
from .edits import StoredMask, absorb_edits
from .folder import OutputFolder
from .migration import migrate
from .records import Record, Row
from .results import Results, picture_of

PANEL_SIDE = 256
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
        for name in absorb_edits(self, map(record_of, samples)):
            record = self.records[name]
            path = Path(record.image)
            image = read_rgb(path) if path.is_file() else np.zeros((*record.size, 3), np.uint8)
            files = _pictures(name, image, Annotation(), self.read(name), NO_DOUBT)
            for file, content in files.items():
                self.folder.write(file, content)

    def as_edited(self, sample: Sample) -> Sample:
        """The sample with its edited mask as its annotation, if it has one."""
        if not self.is_edited(sample.name):
            return sample
        mask = StoredMask(partial(self.read, sample.name))
        return replace(sample, entries=[(mask, ReadOptions())], supervision=Supervision.COMPLETE)

    def write_label(
        self,
        record: Record,
        image: np.ndarray,
        annotation: Annotation,
        segmentation: Segmentation,
        doubt: np.ndarray = NO_DOUBT,
    ) -> None:
        self.write(
            record, segmentation, _pictures(record.name, image, annotation, segmentation, doubt)
        )

    def write_lists(self) -> list[Row]:
        """Everything that covers all images. Returns their rows, least trusted first."""
        rows = (record.row for record in self.listed())
        ranked = sorted(filter(None, rows), key=lambda row: row.trust)
        header = [column.name for column in fields(Row)]
        self.folder.write('scores.csv', encode_csv(header, map(astuple, ranked)))
        items = [
            vars(row)
            | {
                'name': portable_name(row.name),
                'picture': picture_of(row.name),
                'size': self.records[row.name].size,
            }
            for row in ranked
        ]
        self.folder.write('report.html', render_report(items))
        self.write_exports()
        return ranked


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
    small = pictures.thumbnail(image, PANEL_SIDE)
    panels = [
        pictures.with_annotation(small, annotation),
        pictures.with_mask(small, found.classes),
        pictures.heat(resize(doubt, size_of(small))),
    ]
    levels = resize((doubt * 255).round().astype(np.uint8), found.size)
    return {
        f'uncertainty/{name}.png': encode_image(levels, '.png'),
        picture_of(name): encode_image(np.hstack(panels), '.jpg'),
    }
