"""The folder that ``label`` writes, kept so that only changed images are redone."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..annotations import Annotation, Sample
from ..utils import images
from ..utils.files import read_record, text_digest, write_record
from . import pictures

FOLDERS = ('masks', 'uncertainty', 'report_files')
PANEL_SIDE = 256


@dataclass(frozen=True)
class Row:
    """One image's line in ``scores.csv`` and the report."""

    name: str
    annotation: str
    accepted: bool
    reason: str
    trust: float
    area: float  # the object's share of the image
    click_x: int | None = None  # where one more click would help most, in pixels
    click_y: int | None = None


def picture_of(name: str) -> str:
    """Relative to the folder. Hashed, so that no file name can end up in a URL."""
    return f'report_files/{text_digest(name)}.jpg'


class Results:
    """``settings`` digests everything but the sample that a result depends on."""

    def __init__(self, folder: Path, settings: str) -> None:
        self.folder, self.settings = folder, settings

    def mask_path(self, name: str) -> Path:
        return self.folder / 'masks' / f'{name}.png'

    def _files(self, name: str) -> tuple[Path, Path, Path, Path]:
        picture = self.folder / picture_of(name)
        uncertainty = self.folder / 'uncertainty' / f'{name}.png'
        return picture.with_suffix('.json'), self.mask_path(name), uncertainty, picture

    def current(self, sample: Sample) -> Row | None:
        """The stored row, if it is still right."""
        files = self._files(sample.name)
        if not all(path.exists() for path in files):
            return None
        record = read_record(files[0])
        is_current = (record['key'], record['settings']) == (sample.key, self.settings)
        return Row(**record['row']) if is_current else None

    def write(
        self, sample: Sample, annotation: Annotation, row: Row, mask: np.ndarray, doubt: np.ndarray
    ) -> Row:
        record_path, mask_path, uncertainty_path, picture_path = self._files(sample.name)
        # Until the record is complete again, a rerun must redo this image.
        record = {'row': asdict(row), 'settings': self.settings}
        write_record(record_path, record | {'key': None})
        images.write_image(mask_path, mask)
        levels = (doubt * 255).round().astype(np.uint8)
        images.write_image(uncertainty_path, images.resize(levels, sample.size))
        small = pictures.thumbnail(sample.read_image(), PANEL_SIDE)
        panels = [
            pictures.with_annotation(small, annotation),
            pictures.with_mask(small, mask),
            pictures.heat(images.resize(doubt, images.size_of(small))),
        ]
        images.write_image(picture_path, np.hstack(panels))
        write_record(record_path, record | {'key': sample.key})
        return row

    def keep_only(self, names: Iterable[str]) -> None:
        """Remove what was written for images that are gone or no longer annotated."""
        kept = {self._files(name)[0] for name in names}
        for path in set((self.folder / 'report_files').glob('[!.]*.json')) - kept:
            for stale in reversed(self._files(read_record(path)['row']['name'])):
                if stale.resolve().is_relative_to(self.folder.resolve()):
                    stale.unlink(missing_ok=True)
