"""One image and the way to its annotation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from ..utils import images
from ..utils.files import file_digest, text_digest
from ..utils.images import Size
from .merging import merge
from .options import ReadOptions
from .record import ONE_CLASS, Annotation, Supervision


class Readable(Protocol):
    """What one source says of one image."""

    def read(self, size: Size, options: ReadOptions, classes: tuple[str, ...]) -> Annotation: ...


@dataclass(frozen=True)
class Sample:
    """Small and picklable: pixels are read when they are needed."""

    name: str  # the image's path below its folder, without the suffix
    path: Path
    entries: Sequence[tuple[Readable, ReadOptions]] = ()
    classes: tuple[str, ...] = ONE_CLASS  # what the objects' categories index
    # Filled in by inspected():
    size: Size = (0, 0)
    supervision: Supervision = Supervision.NONE
    kind: str = 'unlabelled'  # for people
    digest: str = ''  # of the image file
    key: str = ''  # changes when the name, the image or the annotation does
    resized: bool = False  # its pixel annotation has another size than the image

    def read_image(self) -> np.ndarray:
        return images.read_rgb(self.path)

    def read_annotation(self) -> Annotation:
        classes = tuple(self.classes)
        parts = [entry.read(self.size, options, classes) for entry, options in self.entries]
        # A label map is final even when it is empty, as after erasing a wrong mask.
        if parts and parts[-1].is_complete and self.entries[-1][1].pixels == 'labels':
            return parts[-1]
        return merge(parts, self.size)

    def inspected(self) -> 'Sample':
        """Read everything once, so that a fault shows before any long work."""
        sample = replace(self, size=images.read_size(self.path))
        annotation = sample.read_annotation()
        digest = file_digest(self.path)
        return replace(
            sample,
            supervision=annotation.supervision,
            kind=annotation.kind,
            digest=digest,
            key=text_digest(self.name, digest, annotation.digest()),
            resized=annotation.frame != sample.size,
        )
