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
from .record import NO_OBJECT, ONE_CLASS, Annotation, Supervision
from .reviewed import Reviewed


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

    @property
    def reviewed(self) -> Reviewed | None:
        return next((entry for entry, _ in self.entries if isinstance(entry, Reviewed)), None)

    @property
    def has_no_object(self) -> bool:
        return self.kind == NO_OBJECT

    def with_review(self, reviewed: Reviewed | None) -> 'Sample':
        """With that in the place of what the review said of it."""
        entries = [pair for pair in self.entries if not isinstance(pair[0], Reviewed)]
        return replace(self, entries=entries + ([(reviewed, ReadOptions())] if reviewed else []))

    def read_image(self) -> np.ndarray:
        return images.read_rgb(self.path)

    def read_annotation(self) -> Annotation:
        classes = tuple(self.classes)
        entries = list(self.entries)
        if self.reviewed and self.reviewed.replaces_others:
            entries = entries[[entry for entry, _ in entries].index(self.reviewed) :]
        parts = [entry.read(self.size, options, classes) for entry, options in entries]
        # A label map is final even when it is empty, as after erasing a wrong mask.
        if parts and parts[-1].is_complete and self.entries[-1][1].pixels == 'labels':
            return parts[-1]
        return merge(parts, self.size)

    def marks_digest(self) -> str:
        """Of its annotation, however the classes are numbered; empty if it has none."""
        annotation = self.read_annotation()
        if annotation.supervision is Supervision.NONE:
            return ''
        objects = [replace(item, category=1) for item in annotation.objects]
        return replace(annotation, objects=objects).digest()

    def inspected(self) -> 'Sample':
        """Read everything once, so that a fault shows before any long work."""
        sample = replace(self, size=images.read_size(self.path))
        sample = replace(sample, digest=file_digest(self.path))
        if sample.reviewed:
            sample.reviewed.require_image(self.path, sample.digest)
        return sample.described(sample.read_annotation())

    def described(self, annotation: Annotation) -> 'Sample':
        """With all that follows from its annotation."""
        return replace(
            self,
            supervision=annotation.supervision,
            kind=annotation.kind,
            key=text_digest(self.name, self.digest, annotation.digest()),
            resized=annotation.frame != self.size,
        )


def empty_share(samples: Sequence[Sample]) -> float:
    """How many of the annotated images have no object."""
    annotated = [sample for sample in samples if sample.supervision is not Supervision.NONE]
    return sum(sample.has_no_object for sample in annotated) / max(1, len(annotated))
