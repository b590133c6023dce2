"""All images of a review: what was saved of each, and how far its mask is trusted."""

import threading
import time
from collections import defaultdict, deque
from dataclasses import asdict, replace
from typing import Any

from ...annotations import ONE_CLASS, Annotation, Sample, Survey, reviewed
from ...annotations.names import GENERIC_NAMES, is_background, number_classes, plain_name, tidy_name
from ...annotations.record import NO_OBJECT
from ...annotations.reviewed import ACCEPTED, OPEN, REVIEW, Reviewed
from ...outputs.labels import LabelResults
from ...outputs.records import Row
from ...outputs.results import RECORDS, TEACHER_FILE, TRACER_FILE
from ...utils.errors import InputError
from ...utils.files import portable_name, read_record, write_record

UNDO_STEPS, LONGEST_NAME = 200, 100
RATINGS = '.ratings.json'


class Album:
    """Images go by their index. No file of an image is opened here, so thousands open at once."""

    def __init__(self, found: Survey, results: LabelResults, is_merged: bool = False) -> None:
        self.samples, self.results, self.is_merged = found.samples, results, is_merged
        self.classes, self.folder = found.classes, results.folder.path / REVIEW
        self.is_trained = (results.folder.path / RECORDS / TRACER_FILE).exists()
        self.is_trained |= results.folder.holds('model.pth')
        self.faults: dict[int, str] = {}
        self.revisions = [0] * len(self.samples)  # how often each was saved
        self.touched: set[int] = set()  # since the teacher last learnt
        self.lock = threading.RLock()
        self._version, self._listed_at = 0, [0] * len(self.samples)
        self._stored_classes: tuple[str, ...] = ()
        self._undo: dict[int, deque] = defaultdict(lambda: deque(maxlen=UNDO_STEPS))
        self._redo: dict[int, deque] = defaultdict(deque)
        self.annotated = set(filter(self._is_annotated, range(len(self.samples))))
        self.ratings = self._read_ratings()  # newer than what `label` or `fit` recorded

    def status(self, index: int) -> str:
        sample = self.samples[index]
        if self.results.is_edited(sample.name):
            return ACCEPTED
        if sample.reviewed:
            return sample.reviewed.status
        row = self.row(index)
        if row is None or not sample.entries:
            return OPEN
        return {'mask': ACCEPTED, NO_OBJECT: NO_OBJECT}.get(row.annotation, OPEN)  # it came so

    def row(self, index: int) -> Row | None:
        name = self.samples[index].name
        record = self.results.records.get(name)
        return self.ratings.get(name) or (record.row if record else None)

    def keeps_stored_mask(self, index: int) -> bool:
        """Whether `label` or `fit` knew more of it: a trained model, or annotations not given."""
        sample = self.samples[index]
        if (record := self.results.records.get(sample.name)) is None or record.row is None:
            return False
        was_annotated = record.row.annotation != Annotation().kind
        return self.is_trained or (was_annotated and not sample.entries)

    def has_teacher(self) -> bool:
        return (self.results.folder.path / RECORDS / TEACHER_FILE).exists()

    def _is_annotated(self, index: int) -> bool:
        sample = self.samples[index]
        has_work = any(not isinstance(x, Reviewed) or x.work for x, _ in sample.entries)
        return (has_work or self.results.is_edited(sample.name)) and index not in self.faults

    def in_order(self) -> list[int]:
        """Those that are still to do, least trusted first; then those without a mask."""
        rows = {i: self.row(i) for i in range(len(self.samples)) if self.status(i) == OPEN}
        trust = {i: row.trust if row else 2.0 for i, row in rows.items() if i not in self.faults}
        return sorted(trust, key=trust.__getitem__)

    def save(self, index: int, state: Reviewed | None) -> None:
        """None forgets all that the review did to the image."""
        with self.lock:
            before = self.samples[index].reviewed
            self._put(index, state and replace(state, time=time.time()))
            self._undo[index].append(before)
            self._redo[index].clear()

    def travel(self, index: int, is_back: bool) -> None:
        """Undo, or redo."""
        with self.lock:
            source, target = (self._undo[index], self._redo[index])[:: 1 if is_back else -1]
            if source:
                before = self.samples[index].reviewed
                self._put(index, source[-1])
                source.pop()
                target.append(before)

    def can_travel(self, index: int) -> dict[str, bool]:
        return {'can_undo': bool(self._undo[index]), 'can_redo': bool(self._redo[index])}

    def _put(self, index: int, state: Reviewed | None) -> None:
        sample = self.samples[index]
        self._store_classes(self.classes)
        if state is None:
            reviewed.file_of(self.folder, sample.name).unlink(missing_ok=True)
        else:
            state.save()
        self.samples[index] = sample.with_review(state)
        self.revisions[index] += 1
        self.relist(index)
        self.touched |= {index} & self.annotated

    def add_class(self, name: str) -> None:
        name, plain = tidy_name(name), plain_name(name)
        if self.is_merged:
            raise InputError('With --merge-classes there is only one class.')
        if plain in (*GENERIC_NAMES, 'ignore') or is_background(name) or len(name) > LONGEST_NAME:
            raise InputError(f'{name[:LONGEST_NAME]!r} cannot name a class of objects.')
        with self.lock:
            is_used = self.results.records or any(sample.entries for sample in self.samples)
            first = self.classes if is_used or self.classes != ONE_CLASS else ()
            self._store_classes(number_classes(first, [name]))

    def _store_classes(self, classes: tuple[str, ...]) -> None:
        if classes != self._stored_classes:
            reviewed.write_classes(self.folder, classes[1:])
            self.classes = self._stored_classes = classes

    def sample(self, index: int) -> Sample:
        """With today's classes."""
        return replace(self.samples[index], classes=self.classes)

    def rate(self, index: int, row: Row | str | None) -> None:
        """Text is the fault that kept it from being read."""
        with self.lock:
            if isinstance(row, str):
                self.faults[index] = row
            elif row is None:
                self.ratings.pop(self.samples[index].name, None)
            else:
                self.ratings[row.name] = row
            self.relist(index)

    def relist(self, index: int) -> None:
        with self.lock:
            self._version += 1
            self._listed_at[index] = self._version
            (self.annotated.add if self._is_annotated(index) else self.annotated.discard)(index)

    def listing(self, since: int = -1) -> dict[str, Any]:
        """The queue's items that have changed since that version."""
        with self.lock:
            items = [self.item(i) for i, version in enumerate(self._listed_at) if version > since]
            return {'version': self._version, 'items': items, 'classes': self.classes}

    def item(self, index: int) -> dict[str, Any]:
        sample, row = self.samples[index], self.row(index)
        return (vars(row) if row else {}) | {
            'id': index,
            'name': portable_name(sample.name),
            'file': portable_name(sample.name + sample.path.suffix),
            'status': self.status(index),
            'revision': self.revisions[index],
            'fault': self.faults.get(index),
        }

    def store_ratings(self) -> None:
        with self.lock:
            rows = [[self._made_from(name), asdict(row)] for name, row in self.ratings.items()]
        write_record(self.folder / RATINGS, {'rows': rows})

    def _read_ratings(self) -> dict[str, Row]:
        """Without those of images that `label` or `fit` has done since."""
        path = self.folder / RATINGS
        rows = [(x, Row(**row)) for x, row in read_record(path)['rows']] if path.exists() else []
        return {row.name: row for then, row in rows if then == self._made_from(row.name)}

    def _made_from(self, name: str) -> str | None:
        record = self.results.records.get(name)
        return record.made_from if record else None
