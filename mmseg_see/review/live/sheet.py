"""One open image: its pixels, and what its saved work looks like."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...annotations import UNLABELLED, Annotation, Sample, Supervision
from ...annotations.work import Work
from ...outputs.labels import finished_row
from ...segmentation import Instance, Segmentation
from ...utils.files import file_digest
from ...utils.images import encode_image, read_rgb, size_of
from ..pictures import thumbnail
from .album import Album
from .shown import Shown

if TYPE_CHECKING:
    from .engine import Engine, Sitting

OVERVIEW_SIDE = 2048


class Sheet:
    """``engine`` waits until the models have loaded, so it is called only when they are needed."""

    def __init__(self, album: Album, index: int, engine: Callable[[], 'Engine']) -> None:
        self.album, self.index, self._engine = album, index, engine
        path = album.samples[index].path
        self.pixels, self.digest = read_rgb(path), file_digest(path)
        if saved := album.samples[index].reviewed:
            saved.require_image(path, self.digest)
        self.lock = threading.RLock()  # held through an action
        self.first: Segmentation | None = None  # before the user changed anything
        self._recent: deque[Shown] = deque(maxlen=4)
        self._sitting: Sitting | None = None
        self._seating, self._refining = threading.Lock(), threading.Lock()
        self.is_closed = False
        self._last: Shown | None = None
        self._teacher: object = None
        self._overview: bytes | None = None

    def sample(self) -> Sample:
        sample = replace(
            self.album.sample(self.index), size=size_of(self.pixels), digest=self.digest
        )
        return self.album.results.as_edited(sample)

    @cached_property
    def took_in(self) -> str:
        """The digest of the annotation from outside the review."""
        return self.sample().with_review(None).marks_digest()

    def seen(self, token: str) -> Shown | None:
        """That state, if nothing was saved since."""
        revision = self.album.revisions[self.index]
        return next(
            (x for x in list(self._recent) if (x.token, x.revision) == (token, revision)), None
        )

    def sitting(self) -> 'Sitting':
        with self._seating:
            if self._sitting is None:
                self._sitting = self._engine().sit(self.digest, self.pixels)
            return self._sitting

    def catch_up(self, engine: 'Engine') -> None:
        """Take up the newest teacher. It is called on arrival, so no mask changes on screen."""
        if self._teacher is not engine.stored:
            self._teacher, self._sitting, self._last = engine.stored, None, None

    def overview(self) -> bytes:
        """The photo as a JPEG that fills a screen."""
        if self._overview is None:
            is_large = max(size_of(self.pixels)) > OVERVIEW_SIDE
            small = thumbnail(self.pixels, OVERVIEW_SIDE) if is_large else self.pixels
            self._overview = encode_image(small, '.jpg')
        return self._overview

    def show(self, in_a_hurry: bool = True) -> Shown:
        """In a hurry no window is encoded, so it may be a draft."""
        if in_a_hurry:
            return self._show(True)
        with self._refining:  # two at once would encode the same windows
            return self._show(False)

    def _show(self, in_a_hurry: bool) -> Shown:
        with self.album.lock:
            revision, sample = self.album.revisions[self.index], self.sample()
        last = self._last
        is_current = last and (last.revision, last.found.class_names) == (revision, sample.classes)
        if last and is_current and (in_a_hurry or not last.is_draft):
            return last

        def may_encode() -> bool:
            return (
                not (in_a_hurry or self.is_closed) and revision == self.album.revisions[self.index]
            )

        shown = replace(self._make(sample, may_encode), revision=revision)
        with self.album.lock:
            if revision == self.album.revisions[self.index]:
                self._recent.append(shown)
                self._last = shown
                if sample.reviewed is None or sample.reviewed.work is None:
                    self.first = shown.found
        return shown

    def _make(self, sample: Sample, may_encode: Callable[[], bool]) -> Shown:
        annotation, saved = sample.read_annotation(), sample.reviewed
        sample = sample.described(annotation)
        is_touched = saved is not None and saved.work is not None
        is_all = saved and (saved.replaces_others or not self.took_in)
        if saved and saved.work and is_all and not self.album.results.is_edited(sample.name):
            work = Work.from_json(saved.work).named(sample.classes)
        else:
            work = Work.of(annotation, sample.size, sample.classes)
        if annotation.is_complete:
            masks = [(sample.classes.index(x.label), x.mask) for x in work.pieces]
            found = Segmentation(
                sample.size, sample.classes, [Instance(c, x) for c, x in masks if x]
            )
            return Shown(work, found, finished_row(sample, found.area))
        if not is_touched and (stored := self._stored(sample, annotation, work)):
            return stored
        if sample.supervision is Supervision.NONE and (is_touched or not self._has_teacher()):
            return Shown(work, Segmentation(sample.size, sample.classes))
        return self.sitting().label(sample, annotation, work, may_encode)

    def _has_teacher(self) -> bool:
        return self.album.has_teacher() and self._engine().method.teacher is not None

    def _stored(self, sample: Sample, annotation: Annotation, work: Work) -> Shown | None:
        """The mask from `label` or `fit`, unless the teacher or the annotation is newer."""
        results, name = self.album.results, sample.name
        record = results.records.get(name)
        if record is None or record.size != sample.size or record.digest not in ('', self.digest):
            return None
        is_rated = name in self.album.ratings and not self.album.keeps_stored_mask(self.index)
        if is_rated or (record.row and record.row.annotation != sample.kind and sample.entries):
            return None
        found, marks = results.read(name, sample.classes), annotation.draw_marks(sample.size)
        if np.any((marks != UNLABELLED) & ((marks > 0) != found.mask)):
            return None
        is_kept = self.album.keeps_stored_mask(self.index)
        return Shown(work, found, record.row, results.doubt_of(name), is_kept=is_kept)
