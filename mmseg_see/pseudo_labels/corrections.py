"""Mends a mask where clicks say that it is wrong, and nowhere else.

Asked anew with one more click, SAM redraws the whole object, and a click near the edge of a
good mask often spoils it. Here SAM sees its own mask, and only the change at the click is kept.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy.special import logit

from ..annotations.record import to_pixels, to_points
from ..sam import Prompt
from ..utils.images import Size, size_of
from .geometry import components, distance_to, grown
from .guesses import Guess
from .selection import with_logits

MOST_CORRECTIONS = 16  # of one object; later ones are obeyed without SAM
ANCHORS = 4
# How far a change may reach, from the old outline and from the click. Both are in units of the
# click's depth in the wrong region, which tells how large the mistake is.
FROM_OUTLINE, FROM_CLICK = 3, 10


def corrected(
    guess: Guess, marks: Prompt, clicks: Prompt, ask: Callable[[Prompt], np.ndarray]
) -> Guess:
    """Where ``obeying`` changes the vote's result, every mask that votes takes the new logits."""
    before = logit(guess.belief.clip(1e-4, 1 - 1e-4))
    after = obeying(before, marks, clicks, ask)
    if after is before:
        return guess
    logits = torch.tensor(after).where(torch.tensor(after != before), guess.choice.logits)
    return replace(guess, choice=with_logits(guess.choice, logits))


def obeying(
    logits: np.ndarray, marks: Prompt, clicks: Prompt, ask: Callable[[Prompt], np.ndarray]
) -> np.ndarray:
    """``logits`` once they obey ``clicks``.

    The gravest mistake is mended first, as a person would, so the clicks' order does not matter.

    Args:
        logits: (s, s), the mask so far.
        marks: The points and box that gave it.
        clicks: Points on the object and on the background. Those that are right change nothing.
        ask: SAM's logits for a prompt.
    """
    points = np.vstack([clicks.foreground, clicks.background])
    on_object = np.arange(len(points)) < len(clicks.foreground)
    pixels, used = to_pixels(points, size_of(logits)), np.zeros(len(points), bool)
    for _ in range(MOST_CORRECTIONS):
        mask = logits > 0
        is_wrong = (mask[tuple(pixels.T)] != on_object) & ~used
        if not is_wrong.any() or mask.all() or not mask.any():
            break
        from_outline = distance_to(mask) + distance_to(~mask)
        worst = np.argmax(from_outline[tuple(pixels.T)] * is_wrong)
        used[worst], click = True, tuple(pixels[worst])
        anchors = _anchors(logits, click, FROM_OUTLINE * from_outline[click] * on_object[worst])
        foreground = np.vstack([marks.foreground, points[used & on_object]])
        prompt = Prompt(
            foreground if len(foreground) else _core(mask, click),
            np.vstack([points[used & ~on_object], anchors]),
            marks.box,
            logits,
        )
        sign = 1 if on_object[worst] else -1
        logits = sign * _grown_at(click, sign * logits, sign * ask(prompt), from_outline)
    return logits


def _anchors(logits: np.ndarray, click: tuple[int, int], room: float) -> np.ndarray:
    """Points of the sure background. Given a mask and just two points, SAM floods the image."""
    mask = logits > 0
    mask[click] = True
    is_far = distance_to(mask) > room + 0.3 * np.count_nonzero(mask) ** 0.5
    far = np.argwhere(is_far & (logits < -2))
    spread = np.linspace(0, len(far) - 1, ANCHORS + 2).astype(int)[1:-1]
    return to_points(far[spread] if len(far) else far, size_of(logits))


def _core(mask: np.ndarray, click: tuple[int, int]) -> np.ndarray:
    """A point deep in the mask and far from the click, or SAM would erase all of a boxed object."""
    merit = distance_to(~mask) * _distance_from(click, size_of(mask)) ** 2
    return to_points(np.array(np.unravel_index(merit.argmax(), mask.shape)), size_of(mask))


def _distance_from(pixel: tuple[int, int], size: Size) -> np.ndarray:
    rows, columns = np.ogrid[: size[0], : size[1]]
    return np.hypot(rows - pixel[0], columns - pixel[1])


def _grown_at(
    click: tuple[int, int], old: np.ndarray, new: np.ndarray, from_outline: np.ndarray
) -> np.ndarray:
    """The logits ``old``, and the one piece that ``new`` adds at the click."""
    depth, from_click = from_outline[click], _distance_from(click, size_of(old))
    # If SAM will not obey, it is tipped around the click, which still follows its edges.
    new = new + max(0, 1 - new[click]) * np.exp2(-((from_click / (depth + 1)) ** 2))
    in_reach = (from_outline <= FROM_OUTLINE * depth + 2) & (from_click <= FROM_CLICK * depth + 4)
    numbers, _ = components((new > 0) & (old <= 0) & in_reach)
    added = grown(numbers == numbers[click], 2)
    return np.where(added, np.maximum(old, new), old).astype(np.float32)
