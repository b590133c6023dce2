"""The IoU to expect of a label, and where one more click would help most."""

from dataclasses import dataclass

import numpy as np
import torch

from ..annotations import UNLABELLED
from ..annotations.record import to_points
from ..utils.images import size_of
from . import windows
from .constants import TRUST
from .geometry import distance_to, grown
from .guesses import Guess
from .label import Label
from .labeller import Labelled
from .selection import soft_iou
from .uncertainty import entropy
from .verdict import Judge, Verdict

SIGNS = (
    'bias',
    'agreement',
    'score',
    'crispness',
    'has_teacher',
    'teacher',
    'extent',
    'rim',
    'close_up',
    'length',
    'raggedness',
    'new_pixels',
    'extent_in_close_up',
    'hemmed_in',
)
SMALLEST_SEEN = 0.004  # of the image; to the teacher, a smaller object is a blur


@dataclass(frozen=True)
class Assessment:
    uncertainty: np.ndarray  # entropy in bits, at the label's size
    trust: float  # the IoU to expect
    trust_by_guess: list[float]
    click: np.ndarray | None  # (x, y) as fractions of the image
    is_accepted: bool
    reason: str  # for people


def assess(
    result: Labelled, min_trust: float = Judge.min_trust, empty_share: float = 0.0
) -> Assessment:
    """``empty_share`` is how often this folder's images have no object."""
    known, belief = result.known, result.label
    if result.coarse is not None:
        classes = belief.classes.where(belief.share >= result.coarse.share, result.coarse.classes)
        belief = Label((belief.share + result.coarse.share) / 2, classes).overruled(known)
    mask = result.label._replace(share=(result.label.share >= 0.5).float())
    by_guess = [trust_of(guess, result) for guess in result.guesses]
    areas = [guess.area for guess in result.guesses]
    if sum(areas):
        given = sum(x.mask.area for x in result.annotation.objects if x.mask) / np.prod(
            result.annotation.frame
        )
        trust = float(np.average([*by_guess, 1.0], weights=[*areas, given]))
    elif result.verdict.is_admissible:  # the teacher labelled alone
        trust = mask.iou(result.label)
    else:
        trust = empty_share if result.verdict is Verdict.NO_PROMPT else 0.0
    doubt = mask.distance_to(belief).numpy() * (known == UNLABELLED)
    uncertainty, accepted = entropy(belief.share).numpy(), trust >= min_trust
    return Assessment(
        uncertainty, trust, by_guess, _deepest(doubt), accepted, _reason(result, accepted)
    )


def _reason(result: Labelled, is_accepted: bool) -> str:
    if not result.label.decided().any():
        return 'nothing was found'
    if is_accepted:
        return 'the masks agree'
    if result.verdict is Verdict.OFF_ANNOTATION:
        return result.verdict.value
    if result.coarse is not None and result.label.iou(result.coarse) < 0.5:
        return Verdict.OFF_TEACHER.value
    return 'SAM is unsure of it'


def trust_of(guess: Guess, result: Labelled) -> float:
    if guess.is_traced:  # SAM's traits say nothing of it, but a clear colour does
        firm, loose = (int((guess.choice.logits > level).sum()) for level in (0.5, -0.5))
        return firm / max(1, loose)
    return float(1 / (1 + np.exp(-np.dot(signs_of(guess, result), TRUST))))


def signs_of(guess: Guess, result: Labelled) -> list[float]:
    """What tells a good mask from a bad one, in the order of ``SIGNS``."""
    target, belief = guess.target, torch.from_numpy(guess.belief)
    is_close_up = bool(np.prod(guess.window[1] - guess.window[0]) < 1)
    has_extent = target.box is not None or target.strokes.any()
    has_teacher, with_teacher = False, 0.0
    if result.coarse is not None and guess.area > SMALLEST_SEEN:
        decided = torch.from_numpy(result.label.decided())
        # Only what shows of it counts: SAM draws a ring as a disc, under the object inside.
        ours = ((guess.share(result.label.size) >= 0.5) & (decided == target.category)).float()
        theirs = torch.from_numpy(result.coarse.share_of(target.category))
        others = (decided > 0) & (ours == 0)
        has_teacher, with_teacher = True, float(soft_iou(ours, theirs * ~others))
    return [
        1.0,
        float(soft_iou((belief >= 0.5).float(), belief)),
        guess.trait('score'),
        guess.trait('crispness'),
        float(has_teacher),
        with_teacher,
        float(has_extent),
        guess.trait('rim'),
        float(is_close_up),
        guess.trait('area') ** 0.5,
        _raggedness(guess.belief >= 0.5),
        is_close_up * float(np.clip(np.log2(max(result.annotation.frame) / 512), 0, 3)),
        float(has_extent and is_close_up),
        _hemmed_in(guess, result.known),
    ]


def _hemmed_in(guess: Guess, known: np.ndarray) -> float:
    """From 0 to 1: how closely the marks of other things surround the mask's outline."""
    mask = guess.belief >= 0.5
    others = (known != UNLABELLED) & (known != guess.target.category)
    others = windows.resample(others, windows.WHOLE, guess.window, size_of(mask)) > 0
    edge = mask & grown(~mask)
    if not (edge.any() and others.any()):
        return 0.0
    return float(np.exp(-4 * distance_to(others)[edge] / np.count_nonzero(mask) ** 0.5).mean())


def _raggedness(mask: np.ndarray) -> float:
    """The log of its outline's length over that of a square of its area."""
    length = sum(np.count_nonzero(np.diff(mask, axis=axis)) for axis in (0, 1))
    return float(np.log((length + 4) / (4 * np.count_nonzero(mask) ** 0.5 + 4)))


def _deepest(doubt: np.ndarray) -> np.ndarray | None:
    """The middle of the widest region that may well be wrong."""
    if doubt.max() < 0.05:
        return None
    depth = np.zeros_like(doubt)
    for level in (0.05, 0.15, 0.3, 0.45):
        depth += distance_to(np.pad(doubt < level, 1, constant_values=True))[1:-1, 1:-1]
    pixel = np.unravel_index(depth.argmax(), depth.shape)
    return to_points(np.array(pixel), size_of(doubt))[0]
