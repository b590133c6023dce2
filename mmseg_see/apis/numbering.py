"""Numbers the annotations' classes to agree with a checkpoint, and with the masks that stay."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..annotations import ONE_CLASS, ReadOptions, Sample, Survey, survey
from ..annotations.class_lists import ClassList
from ..annotations.names import plain_name
from ..annotations.photos import Source
from ..annotations.reviewed import REVIEW, is_review
from ..annotations.survey import pair
from ..utils.errors import InputError, abridge
from ..utils.files import PathLike

logger = logging.getLogger('mmseg_see')


@dataclass(frozen=True)
class Inputs:
    """What ``label``, ``fit`` and ``review`` are given. Class names start with the background's."""

    images: PathLike
    annotations: PathLike | None
    reading: ReadOptions
    out: PathLike  # a review that is saved there counts too
    is_lazy: bool = False  # pair only, and leave the images unopened

    @property
    def given(self) -> list[PathLike]:
        """The user's own files."""
        return [self.images] + ([] if self.annotations is None else [self.annotations])

    @property
    def sources(self) -> list[Source]:
        sources = [] if self.annotations is None else [(self.annotations, self.reading)]
        if is_review(review := Path(self.out, REVIEW)):
            sources.append((review, ReadOptions(merge_classes=self.reading.merge_classes)))
        return sources

    def survey(self, first_classes: Sequence[str] = ()) -> Survey:
        if self.annotations is None:
            first_classes = first_classes or self.reading.class_list.names
        elif self.reading.pixels == 'labels' and not self.reading.merge_classes:
            self._require_same_numbers(Path(self.annotations), first_classes)
        if self.is_lazy:
            return pair(self.images, self.sources, first_classes).require_sound()
        if not self.sources:
            raise InputError(
                f'{self.out}: holds no review, so ANNOTATIONS must be given. To annotate the '
                'images here, run `mmseg-see review` with the same IMAGES and --out.'
            )
        found = survey(self.images, self.sources, first_classes=first_classes).require_sound()
        if self.annotations is not None and (names := _changed_since_review(found.samples)):
            logger.warning(
                f'The annotations of {abridge(names)} have changed since their review, which '
                'still counts in their place. "Start over" in `mmseg-see review` takes them in.'
            )
        return found

    def _require_same_numbers(self, annotations: Path, classes: Sequence[str]) -> None:
        """The values of label maps are taken as they are, so their list must agree."""
        own = (self.reading.class_list or ClassList.near(annotations)).names
        if any(plain_name(a) != plain_name(b) for a, b in zip(own[1:], classes[1:], strict=False)):
            raise InputError(
                f'{self.annotations}: numbers its classes {abridge(own[1:], 30)}, but the '
                f'checkpoint or the output folder has {abridge(classes[1:], 30)}. Use --pixels '
                'masks or --pixels scribbles, which match classes by name.'
            )

    def survey_for_teacher(self, taught: tuple[str, ...]) -> Survey:
        """With the classes of a trained model, which cannot help with any others."""
        if taught == ONE_CLASS:  # it finds any object, under whatever name
            found = self.survey()
            if len(found.classes) == 2:
                return found
            logger.warning('The checkpoint does not tell classes apart, so they are merged.')
            return replace(self, reading=replace(self.reading, merge_classes=True)).survey()
        if self.reading.merge_classes and len(taught) > 2:
            raise InputError('The checkpoint has several classes; leave out --merge-classes.')
        found = self.survey(taught)
        if unknown := found.classes[len(taught) :]:
            merge = ', count them as its class with --merge-classes' if len(taught) == 2 else ''
            raise InputError(
                f'The checkpoint knows {abridge(taught[1:], 30)}, but not {abridge(unknown, 30)}. '
                f'Name those with --background{merge}, or leave out --checkpoint.'
            )
        return found

    def keeping(self, kept: tuple[str, ...], found: Survey) -> Survey:
        """``found`` with room for the classes of the masks that stay in the output folder."""
        if kept == ONE_CLASS and len(found.classes) > 2 and kept[1] not in found.classes:
            logger.warning(f'The masks that stay have no classes, and are listed as {kept[1]!r}.')
            return self.survey((*found.classes, kept[1]))
        is_settled = kept == ONE_CLASS or found.classes[: len(kept)] == kept
        return found if is_settled or self.reading.merge_classes else self.survey(kept)


def _changed_since_review(samples: Sequence[Sample]) -> list[str]:
    return [
        sample.name
        for sample in samples
        if sample.reviewed
        and sample.reviewed.took_in
        and sample.reviewed.took_in != sample.with_review(None).marks_digest()
    ]
