"""Learns while the user works: refits the quick teacher, and rates the images still to do."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...annotations.record import NO_OBJECT
from ...annotations.reviewed import FINISHED
from ...outputs.results import RECORDS
from ...utils.files import text_digest
from .album import Album

if TYPE_CHECKING:
    from .engine import Engine

FEWEST_CHANGES, GROWTH = 6, 0.3  # a refit needs so many images, and that share of those it knows
FEWEST_RATED = 200  # between two refits, or a quick user would never get a new order
RECENT, SMALL_CHANGE = 10, 0.1


class Learner:
    """``call`` runs a method of another engine, as a ``Worker`` does."""

    def __init__(self, album: Album, engine: 'Engine', call: Callable[..., Any]) -> None:
        self.album, self.engine, self.call = album, engine, call
        self.activity, self.fault = '', ''
        self._quick, self._rated = engine.basis.quick, FEWEST_RATED
        self._classes = album.classes
        self._pending = deque(i for i in album.in_order() if album.row(i) is None)
        if engine.stored:  # what was reviewed after its last fit
            known = set(engine.stored.images)
            album.touched |= {i for i in album.annotated if album.samples[i].name not in known}
        else:
            album.touched |= album.annotated

        self._count_empty()

    def _count_empty(self) -> None:
        statuses = list(map(self.album.status, self.album.annotated))
        self.engine.empty_share = statuses.count(NO_OBJECT) / max(1, len(statuses))

    def step(self) -> bool:
        """Do the next job, and return whether there was one."""
        if (
            self._quick
            and not self._lacking()
            and not (self._pending and self._rated < FEWEST_RATED)
        ):
            self._refit()
        elif self._pending:
            self._rate(self._pending.popleft())
        else:
            self.activity = ''
        return bool(self.activity)

    def _lacking(self) -> int:
        """How many more images must be done before the next refit."""
        assert self._quick
        count = len(self.album.annotated)
        if self.engine.stored is None:
            return max(self._quick.fewest_images - count, 0 if self.album.touched else 1)
        if self._classes != self.album.classes and self.album.touched:
            return 0
        known = min(len(self.engine.stored.images), self._quick.most_images)
        if count < known:  # it was taught by annotations that this review was not given
            return known - count
        wanted = min(max(FEWEST_CHANGES, round(GROWTH * known)), 4 * FEWEST_CHANGES)
        return max(0, wanted - len(self.album.touched))

    def _refit(self) -> None:
        assert self._quick
        self.activity, album = 'learning', self.album
        with album.lock:
            album.touched.clear()
            self._classes, samples = album.classes, list(map(album.sample, album.annotated))
            self._count_empty()
        # If there are too many, what a person has looked at comes first.
        samples.sort(key=lambda sample: (sample.reviewed is None, text_digest(sample.name)))
        chosen = list(map(album.results.as_edited, samples[: self._quick.most_images]))
        if stored := self.call('study', chosen, [sample.name for sample in samples]):
            self.engine.adopt(stored, album.results.folder.path / RECORDS)
            self._pending, self._rated = deque(album.in_order()), 0

    def _rate(self, index: int) -> None:
        album, engine = self.album, self.engine
        self.activity = 'proposing' if engine.stored else 'preparing'
        revision = album.revisions[index]
        if album.status(index) not in FINISHED and not album.keeps_stored_mask(index):
            row = self.call('rate', album.sample(index), engine.stored, engine.empty_share)
            if row is not None and revision == album.revisions[index]:
                album.rate(index, row)
        self._rated += 1
        if engine.stored and (not self._pending or self._rated % 50 == 0):
            album.store_ratings()

    def progress(self) -> dict[str, Any]:
        changes = sorted(
            (x.time, x.changed)
            for sample in self.album.samples
            if (x := sample.reviewed) and x.status in FINISHED and x.changed is not None
        )[-RECENT:]
        change = sum(x for _, x in changes) / RECENT if len(changes) == RECENT else None
        return {
            'activity': self.activity,
            'fault': self.fault,
            'pending': len(self._pending),
            'learnt_from': len(self.engine.stored.images) if self.engine.stored else 0,
            'lacking': self._lacking() if self._quick else None,
            'recent_change': change,
            'has_stopped_paying': change is not None and change < SMALL_CHANGE,
        }
