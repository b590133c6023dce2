"""One image and the way to its annotation."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np

from ..utils import images
from ..utils.files import file_digest, text_digest
from ..utils.images import Size
from .discovery import Entry
from .options import ReadOptions
from .record import Annotation


@dataclass(frozen=True)
class Sample:
    """Small and picklable: pixels are read when they are needed."""

    name: str  # the image's path below its folder, without the suffix
    path: Path
    entries: Sequence[tuple[Entry, ReadOptions]] = ()
    # Filled in by inspected():
    size: Size = (0, 0)
    kind: str = 'unlabelled'
    digest: str = ''  # of the image file
    key: str = ''  # changes when the name, the image or the annotation does
    resized: bool = False  # its pixel annotation has another size than the image

    def read_image(self) -> np.ndarray:
        return images.read_rgb(self.path)

    def read_annotation(self) -> Annotation:
        parts = (entry.read(self.size, options) for entry, options in self.entries)
        return reduce(Annotation.merge, parts, Annotation())

    def inspected(self) -> 'Sample':
        """Read everything once, so that a fault shows before any long work."""
        image = images.open_image(self.path)
        sample = replace(self, size=(image.height, image.width))
        annotation = sample.read_annotation()
        maps = [m for m in (annotation.strokes, annotation.mask) if m is not None]
        content = hashlib.sha256(annotation.kind.encode())
        for array in (annotation.foreground, annotation.background, annotation.boxes, *maps):
            content.update(repr(array.shape).encode() + array.tobytes())
        digest = file_digest(self.path)
        return replace(
            sample,
            kind=annotation.kind,
            digest=digest,
            key=text_digest(self.name, digest, content.hexdigest()),
            resized=any(m.shape != sample.size for m in maps),
        )
