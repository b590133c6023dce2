"""Clicks to a mean IoU of .85 on bare photos. The user is simulated from the true masks.

That user clicks amid the largest error until a mask is good enough. In the review they follow
the queue, accept a proposal that is good enough, clear one that misses, and stop when the mean
over all images, proposals included, is reached. The teacher is given the time it needs.
"""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mmseg_see.annotations import ReadOptions, Sample
from mmseg_see.annotations.record import to_points
from mmseg_see.apis.numbering import Inputs
from mmseg_see.apis.reviewing import serving
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.pseudo_labels.batches import photo_of
from mmseg_see.pseudo_labels.views import View
from mmseg_see.review.live.actions import Action
from mmseg_see.review.live.service import Service
from mmseg_see.sam import Prompt
from mmseg_see.utils.images import resize

from .common import load, row, table, true_masks
from .corrections import amid
from .labels import StockSam

GOAL, MISSES, MOST_CLICKS = 0.85, 0.3, 8


def run(folders: list[Path], count: int | None) -> None:
    samples, truths = load(folders[0], 'masks', count or 200), true_masks(folders[0], count or 200)
    table('Simulated user', 'Clicks', 'Accept keys', 'Clear keys', 'Mean IoU')
    with tempfile.TemporaryDirectory() as folder:
        for sample in samples:
            shutil.copy(sample.path, folder)
        inputs = Inputs(folder, None, ReadOptions(), Path(folder, 'out'))
        with serving(inputs, {}, port=0, learns=False) as service:
            spent, mean = Reviewer(service, truths).work()
    row('`review`, following the queue', spent['mark'], spent['accept'], spent['clear'], mean)

    curves = list(_stock_curves(samples, truths))
    outcomes = [_stopping_at(curves, bar) for bar in np.linspace(0, GOAL, 86)]
    row(f'Stock SAM, each image to {GOAL}', outcomes[-1][0], len(curves), 0, outcomes[-1][1])
    clicks, mean = next((x for x in outcomes if x[1] >= GOAL), outcomes[-1])
    row('Stock SAM, to the lowest bar that gives the mean', clicks, len(curves), 0, mean)


class Reviewer:
    def __init__(self, service: Service, truths: dict[str, np.ndarray]) -> None:
        self.session, self.album = service.session, service.album
        self.engine = self.session.engine.result()
        assert service.learner
        self.learner, self.learner.call = service.learner, self._call
        self.names = [sample.name for sample in self.album.samples]
        self.truths = [truths[name] for name in self.names]
        self.ious, self.spent = np.zeros(len(truths)), Counter[str]()

    def work(self) -> tuple[Counter[str], float]:
        while self.ious.mean() < GOAL and (queue := self.album.in_order()):
            self._finish(queue[0])
            while self.learner.step():
                pass
        return self.spent, float(self.ious.mean())

    def _call(self, method: str, *arguments: Any) -> Any:
        """The worker's jobs, done here. A proposal is scored as it is made."""
        if method != 'rate':
            return getattr(self.engine, method)(*arguments)
        self.session.open(index := self.names.index(arguments[0].name))
        return self._look(index).row

    def _look(self, index: int) -> Any:
        shown = self.session.sheet(index).show(in_a_hurry=False)
        self.ious[index] = mask_iou(shown.found.mask, self.truths[index])
        return shown

    def _finish(self, index: int) -> None:
        def act(kind: str, **more: Any) -> Any:
            self.spent[kind] += 1
            return self.session.act(index, Action(kind, self._look(index).token, **more))

        self.session.open(index)
        if self._look(index).found.objects and self.ious[index] < MISSES:
            act('clear')
        truth = self.truths[index]
        for _ in range(MOST_CLICKS):
            found = self._look(index).found
            if self.ious[index] >= GOAL:
                break
            x, y = amid(found.mask != truth)
            selected = 0 if len(found.objects) == 1 else None
            act('mark', label='object' if truth[y, x] else None, path=[[x, y]], selected=selected)
        act('accept' if self._look(index).found.objects else 'skip')


def _stock_curves(samples: list[Sample], truths: dict[str, np.ndarray]) -> Iterator[list[float]]:
    """Each image's IoU after each click, as SAM is meant to be used.

    The first click takes the best scored of three masks. Later ones send the last mask along.
    """
    embedder = StockSam().embedder
    for sample in samples:
        truth, embeddings = truths[sample.name], embedder.embed(photo_of(sample), [View()])
        mask, ious, previous = np.zeros_like(truth), [0.0], None
        clicks: tuple[list, list] = ([], [])  # on the object, and on the background
        while ious[-1] < GOAL and len(ious) <= MOST_CLICKS:
            x, y = amid(mask != truth)
            clicks[not truth[y, x]].append((y, x))
            on_object, elsewhere = (to_points(np.array(x), sample.size) for x in clicks)
            prompt = Prompt(on_object, elsewhere, mask=previous)
            (logits,), (scores,) = embedder.model.decode(embeddings, [prompt])
            previous = logits[1 + scores[1:].argmax() if previous is None else 0].cpu().numpy()
            ious.append(mask_iou(mask := resize(previous, sample.size) > 0, truth))
        yield ious[1:]


def _stopping_at(curves: list[list[float]], bar: float) -> tuple[int, float]:
    """The clicks and the mean IoU, if each image is left once it is that good."""
    stops = [next((i for i, x in enumerate(c) if x >= bar), len(c) - 1) for c in curves]
    ious = [curve[stop] for curve, stop in zip(curves, stops, strict=True)]
    return sum(stops) + len(stops), float(np.mean(ious))
