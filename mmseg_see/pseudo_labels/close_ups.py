"""Gives small objects a closer look. SAM draws only about 170 cells across what it sees."""

from dataclasses import replace

import numpy as np

from ..utils.images import Size
from ..utils.regions import bounding_window
from . import windows
from .asking import Interview
from .guesses import Guess
from .targets import Target
from .windows import Zoom

MOST_LOOKS = 3
LARGE = 2  # times SAM's size; in a larger photo, an object may not show at all without a window
FINEST_TAUGHT = 0.01  # of a large photo; the teacher sees anything smaller as a blur
SEARCH_SHARE = 1 / 6  # of a large photo's side, around a mark whose object was not found


def look_closely(target: Target, interview: Interview, zoom: Zoom) -> Guess | None:
    """The best answer for the target, from as many windows as it is worth."""
    side, seen = max(interview.photo.size), interview.embedder.model.size
    is_large = side > LARGE * seen
    # A window pays sooner the more pixels it shows that SAM has not seen.
    zoom = replace(zoom, below=zoom.below * (1.5 if is_large else 1 if side > seen else 0.5))
    if target.box is not None:  # which says how large the object is
        window = _window(target.box, windows.WHOLE, interview, zoom)
        return (
            interview.ask(target) if window is None else interview.ask_within(window, target, None)
        )
    if is_large and target.region is not None and target.region.mean() < FINEST_TAUGHT:
        target = replace(target, region=None) if target.marks.any() else target
    guess = interview.ask(target)
    if guess is not None and is_large and _is_lost(guess):
        guess = _search(guess, interview)
    for _ in range(MOST_LOOKS):
        if guess is None or (window := _next_window(guess, interview, zoom)) is None:
            break
        closer = interview.ask_within(window, target, guess)
        if closer is None or closer.extent is None:
            break
        guess = closer
    return guess


def _is_lost(guess: Guess) -> bool:
    """A mark on something too small to see gives nothing, or a flood."""
    return guess.extent is None or guess.trait('rim') > 0.2 or _quality(guess) < 0.3


def _quality(guess: Guess) -> float:
    return guess.trait('score') * guess.trait('crispness')


def _search(lost: Guess, interview: Interview) -> Guess:
    size, marks = interview.photo.size, _marked_box(lost.target)
    if marks is None or windows.longer_side(marks, size) > SEARCH_SHARE * max(size) / 2:
        return lost
    window = windows.square_around(marks.mean(0), SEARCH_SHARE * max(size), size)
    found = interview.ask_within(window, lost.target, None)
    if found is None or _is_lost(found) or _is_cut_off(found):
        return lost
    return found if lost.trait('rim') > 0.5 or _quality(found) > _quality(lost) else lost


def _next_window(guess: Guess, interview: Interview, zoom: Zoom) -> np.ndarray | None:
    boxes = [box for box in (guess.extent, _marked_box(guess.target)) if box is not None]
    if not boxes:
        return None
    extent = windows.enclosing(boxes)
    if _is_cut_off(guess):
        side = 2 * windows.longer_side(guess.window, interview.photo.size)
        return windows.square_around(
            extent.mean(0), min(side, max(interview.photo.size)), interview.photo.size
        )
    return _window(extent, guess.window, interview, zoom)


def _window(
    extent: np.ndarray, seen_in: np.ndarray, interview: Interview, zoom: Zoom
) -> np.ndarray | None:
    """A window that is already open serves, if it is about as close."""
    size: Size = interview.photo.size
    if (wanted := zoom.window_for(extent, size, seen_in)) is None:
        return None
    for window, _ in interview.opened:
        is_as_close = windows.longer_side(window, size) < 1.1 * windows.longer_side(wanted, size)
        if is_as_close and windows.holds(window, extent, 0.1):
            return window
    return wanted


def _is_cut_off(guess: Guess) -> bool:
    return guess.extent is not None and not windows.holds(guess.window, guess.extent, 0.005)


def _marked_box(target: Target) -> np.ndarray | None:
    corners = list(target.clicks)
    if target.strokes.any():
        corners += list(windows.as_box(bounding_window(target.strokes), target.strokes.shape[:2]))
    return windows.enclosing(corners) if corners else None
