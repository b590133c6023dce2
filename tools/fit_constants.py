"""Fits the weights in ``mmseg_see/pseudo_labels/constants.py``, and prints that file's values.

Each SET is FOLDER:KIND, or FOLDER:KIND:N for its first N images. FOLDER holds images/, masks/
and KIND/, such as points/. Every set counts alike. Trust depends on the masks, so fit the
merit first, paste it, and then fit trust. Score the result on other images.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mmseg_see.annotations import ReadOptions, Sample, survey
from mmseg_see.apis.configs import label_settings
from mmseg_see.cli.process import reuse_freed_memory
from mmseg_see.pseudo_labels import selection, trust, windows
from mmseg_see.pseudo_labels.batches import Outcome, label_samples
from mmseg_see.pseudo_labels.constants import MERIT
from mmseg_see.pseudo_labels.guesses import Guess
from mmseg_see.pseudo_labels.labeller import Labeller
from mmseg_see.pseudo_labels.scene import LABEL_SIZE
from mmseg_see.quick_teacher.features import Features
from mmseg_see.quick_teacher.study import study
from mmseg_see.utils.images import resize_labels

GRID = 56  # masks are compared at this size
# Not fitted: marks and the teacher are to be heeded, whether or not that pays on these sets.
GIVEN = ('marks', 'negatives', 'guide')
Example = tuple[Tensor, ...]


class Truth(NamedTuple):
    """Of one object, in the window of its guess."""

    mask: Tensor
    visible: Tensor  # 0 where an object of another class is painted over this one
    seen: float  # the share of the object inside the window; the rest counts as missed


class RecordingSelector(selection.Selector):
    """Chooses as usual, and keeps every candidate of the choices that it made."""

    made: dict[int, tuple[Any, ...]] = {}  # noqa: RUF012

    def __call__(self, logits: Tensor, scores: Tensor, prompts: Any, evidence: Any) -> Any:
        choice = super().__call__(logits, scores, prompts, evidence)
        logits = selection.smoothed(logits[0].flatten(0, 1))
        traits = selection.traits_of(logits, scores[0].flatten(), evidence)
        self.made[id(choice.weights)] = (
            choice,  # kept alive, so that its id is not used again
            selection.situation_of(evidence),
            traits,
            selection.penalty(logits, traits, evidence.clicks),
            F.adaptive_avg_pool2d(logits.sigmoid(), GRID).flatten(1),
        )
        return choice


def guesses_in(description: str) -> Iterator[tuple[Outcome, Guess, Truth]]:
    """With and without the quick teacher."""
    folder, kind, *count = description.split(':')

    def load(name: str, **options: Any) -> list[Sample]:
        source = Path(folder, name), ReadOptions(**options)
        first = int(count[0]) if count else None
        return survey(Path(folder, 'images'), [source], lambda s: s[:first]).require_sound().samples

    samples, masks = load(kind), {s.name: s for s in load('masks', pixels='masks')}
    settings = label_settings({})
    embedder = settings.build_embedder(torch.device('cpu'))
    labeller = settings.build_labeller(embedder, np.random.default_rng(0))
    assert isinstance(labeller, Labeller) and settings.quick_teacher
    features = Features.beside(labeller.embedder, settings.quick_teacher)
    learnt = study(labeller, features, samples, settings.quick_teacher)
    labeller = replace(labeller, selector=RecordingSelector('agreement'))
    for teacher in (None, learnt.teacher(features, LABEL_SIZE)):
        for outcome in label_samples(labeller, samples, LABEL_SIZE, teacher):
            real = masks[outcome.sample.name].read_annotation().draw(outcome.sample.size)
            for guess in outcome.result.guesses:
                yield outcome, guess, truth_of(guess, outcome.result.guesses, real)
            RecordingSelector.made.clear()


def truth_of(guess: Guess, guesses: Sequence[Guess], real: np.ndarray) -> Truth:
    mask = real == guess.target.category
    if sum(other.target.category == guess.target.category for other in guesses) > 1:
        mask = marked_part(mask, guess)
    shown = windows.resample(mask, windows.WHOLE, guess.window, (336, 336))
    hidden = np.zeros_like(shown)
    for other in guesses[guesses.index(guess) + 1 :]:
        if other.target.category != guess.target.category:
            on_top = windows.resample(other.belief, other.window, guess.window, (336, 336)) >= 0.5
            hidden[on_top] = 1
    seen = shown.mean() * np.prod(guess.window[1] - guess.window[0]) / max(mask.mean(), 1e-9)
    return Truth(torch.from_numpy(shown), torch.from_numpy(1 - hidden), min(1, seen))


def marked_part(mask: np.ndarray, guess: Guess) -> np.ndarray:
    numbers = cv2.connectedComponents(mask.view(np.uint8))[1]
    marks = guess.target.marks if guess.target.marks.any() else guess.target.box_mask
    return mask & np.isin(numbers, numbers[resize_labels(marks, mask.shape[:2])])


def reduced(values: Tensor, side: int) -> Tensor:
    return F.adaptive_avg_pool2d(values[None], side)[0]


def minimise(loss: Callable[[Tensor], Tensor], start: Sequence[float], steps: int) -> str:
    weights = torch.tensor(start, requires_grad=True)
    optimizer = torch.optim.Adam([weights], 0.15)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(weights).backward()
        optimizer.step()
    return str(tuple(round(value, 2) for value in weights.tolist()))


def fit_merit(sets: Sequence[Sequence[Example]], start: Sequence[float]) -> str:
    """Maximises the IoU of the mask that the candidates vote for."""
    tables = [
        [
            pad_sequence(column, True, 1e4 * (index == 1))
            for index, column in enumerate(map(list, zip(*examples, strict=True)))
        ]
        for examples in sets
    ]
    shares = torch.tensor([min(len(examples), 60) for examples in sets], dtype=torch.float32)

    given = torch.tensor(start)
    is_free = torch.tensor([name not in GIVEN for name in selection.TRAITS])

    def loss(weights: Tensor) -> Tensor:
        weights, ious = weights * is_free + given * ~is_free, []
        for traits, penalty, masks, truth in tables:
            votes = (traits @ weights - penalty).softmax(1)[:, None]
            mask = (10 * ((votes @ masks)[:, 0] - 0.5)).sigmoid().sub(0.0067).clamp(min=0)
            shared = (mask * truth).sum(1)
            ious.append((shared / (mask.sum(1) + truth.sum(1) - shared + 1e-3)).mean())
        return 2e-5 * weights.square().sum() - torch.stack(ious) @ shares / shares.sum()

    return minimise(loss, start, 150)


def fit_trust(sets: Sequence[Sequence[Example]]) -> str:
    tables = [list(map(torch.stack, zip(*examples, strict=True))) for examples in sets]

    def loss(weights: Tensor) -> Tensor:
        errors = [((signs @ weights).sigmoid() - iou).square().mean() for signs, iou in tables]
        return torch.stack(errors).mean() + 2e-5 * weights.square().sum()

    return minimise(loss, [0.0] * len(trust.SIGNS), 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('sets', metavar='SET', nargs='+')
    reuse_freed_memory()
    examples: dict[str, dict[str, list[Example]]] = defaultdict(lambda: defaultdict(list))
    for name in parser.parse_args().sets:
        for outcome, guess, truth in guesses_in(name):
            _, situation, traits, penalty, masks = RecordingSelector.made[id(guess.choice.weights)]
            visible, real = (reduced(x, GRID).flatten() for x in (truth.visible, truth.mask))
            examples[situation][name].append((traits, penalty, masks * visible, real))
            visible, real = (reduced(x, len(guess.belief)) for x in (truth.visible, truth.mask))
            iou = selection.soft_iou(torch.from_numpy(guess.belief >= 0.5) * visible, real)
            signs = torch.tensor(trust.signs_of(guess, outcome.result))
            examples['trust'][name].append((signs, truth.seen * iou))
    for situation, start in MERIT.items():
        print(f'{situation!r}: {fit_merit(list(examples[situation].values()), start)},')
    print(f'TRUST = {fit_trust(list(examples["trust"].values()))}')


if __name__ == '__main__':
    main()
