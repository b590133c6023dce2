"""Takes from SAM's answer the pieces that other marks show to be something else."""

from dataclasses import replace

import numpy as np
import torch

from ..annotations.record import to_pixels
from ..utils.images import Size, resize, size_of
from .geometry import components, distance_to
from .guesses import Guess
from .scene import Scene
from .selection import with_logits


def without_lookalikes(guess: Guess, scene: Scene) -> Guess:
    """SAM may answer a click on one cell with all cells. Another's click gives that away."""
    if not len(guess.target.clicks) or len(scene.annotation.clicks) == len(guess.target.clicks):
        return guess
    numbers, _ = components(guess.belief >= 0.5)
    ours = _pieces_at(numbers, _own_marks(guess))
    foreign = (numbers > 0) & ~ours
    if not foreign[tuple(to_pixels(scene.annotation.clicks, size_of(numbers)).T)].any():
        return guess
    return _without(guess, distance_to(ours) > 2)


def within_fences(guess: Guess, scene: Scene) -> Guess:
    """What a background stroke cuts off from the object's marks is not the object.

    A stroke that cuts nothing off stays covered, so the judge sees that SAM ignored it.
    """
    mask = guess.belief >= 0.5
    fences = _touched(scene.background_strokes, size_of(mask))
    if not (mask & fences).any() or not guess.target.marks.any():
        return guess
    own = _own_marks(guess)
    numbers, _ = components(mask & (own | ~fences), connectivity=4)
    beyond = _pieces_at(components(mask)[0], fences) & ~_pieces_at(numbers, own)
    return _without(guess, _pieces_at(components(beyond)[0], ~fences))


def _own_marks(guess: Guess) -> np.ndarray:
    size = size_of(guess.belief)
    own = _touched(guess.target.marks, size)
    own[tuple(to_pixels(guess.target.clicks, size).T)] = True
    return own


def _touched(marks: np.ndarray, size: Size) -> np.ndarray:
    return resize(marks.astype(np.float32), size) > 0


def _pieces_at(numbers: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.isin(numbers, numbers[where & (numbers > 0)])


def _without(guess: Guess, region: np.ndarray) -> Guess:
    logits = guess.choice.logits.masked_fill(torch.from_numpy(region), -10)
    return replace(guess, choice=with_logits(guess.choice, logits))
