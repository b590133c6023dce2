"""How far to trust a label, and where one more click would help most."""

from dataclasses import dataclass

import numpy as np

from ..annotations import UNLABELLED
from ..annotations.record import to_points
from ..pseudo_labels.geometry import distance_to
from ..pseudo_labels.guesses import flatten
from ..pseudo_labels.label import Label
from ..pseudo_labels.labeller import Labelled
from ..pseudo_labels.selection import soft_iou
from ..pseudo_labels.uncertainty import entropy
from ..utils.images import size_of


@dataclass(frozen=True)
class Assessment:
    uncertainty: np.ndarray  # entropy in bits, at the label's size
    trust: float  # the IoU to expect if SAM's other candidates and the teacher are right
    trust_by_guess: list[float]
    click: np.ndarray | None  # (x, y) as fractions of the image


def assess(result: Labelled) -> Assessment:
    grid = result.label.size
    known = result.annotation.draw(grid)
    belief = flatten([(x.target.category, x.belief(grid)) for x in result.guesses], grid)
    if result.coarse is not None:
        classes = belief.classes.where(belief.share >= result.coarse.share, result.coarse.classes)
        belief = Label((belief.share + result.coarse.share) / 2, classes)
    belief = belief.overruled(known)
    label = result.label._replace(share=(result.label.share >= 0.5).float())
    trust = label.iou(belief) if belief.share.any() else 1.0
    if result.guesses and not result.verdict.is_admissible:
        trust = 0.0
    by_guess = [float(soft_iou((x.logits > 0).float(), x.choice.belief)) for x in result.guesses]
    doubt = label.distance_to(belief).numpy() * (known == UNLABELLED)
    return Assessment(entropy(belief.share).numpy(), trust, by_guess, _deepest(doubt))


def _deepest(doubt: np.ndarray) -> np.ndarray | None:
    """The middle of the widest region that may well be wrong."""
    if doubt.max() < 0.05:
        return None
    depth = np.zeros_like(doubt)
    for level in (0.05, 0.15, 0.3, 0.45):
        depth += distance_to(np.pad(doubt < level, 1, constant_values=True))[1:-1, 1:-1]
    pixel = np.unravel_index(depth.argmax(), depth.shape)
    return to_points(np.array(pixel), size_of(doubt))[0]
