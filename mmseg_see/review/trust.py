"""How far to trust a label, and where one more click would help most."""

from dataclasses import dataclass

import numpy as np
import torch

from ..annotations import UNLABELLED
from ..annotations.record import to_points
from ..pseudo_labels.fusion import vote_share
from ..pseudo_labels.geometry import distance_to
from ..pseudo_labels.labeller import Labelled
from ..pseudo_labels.selection import soft_iou
from ..pseudo_labels.uncertainty import entropy
from ..pseudo_labels.verdict import overrule
from ..utils.images import Size, resize, size_of

FINEST_GRID = 2048  # SAM's logits hold no more detail than this


@dataclass(frozen=True)
class Assessment:
    mask: np.ndarray  # bool, at the image's size
    uncertainty: np.ndarray  # entropy in bits, at the label's size
    trust: float  # the IoU to expect if SAM's other candidates and the teacher are right
    click: np.ndarray | None  # (x, y) as fractions of the image


def assess(result: Labelled) -> Assessment:
    grid = size_of(result.label.numpy())
    known = torch.from_numpy(result.annotation.draw(grid))
    beliefs = [resize(choice.belief.cpu().numpy(), grid) for choice in result.choices]
    belief = torch.from_numpy(np.max([np.zeros(grid, np.float32), *beliefs], axis=0))
    if result.coarse is not None:
        belief = (belief + result.coarse) / 2
    belief = overrule(belief.clamp(0, 1), known)
    label = (result.label >= 0.5).float()
    trust = float(soft_iou(label, belief)) if belief.any() else 1.0
    if result.prompts and not result.verdict.is_admissible:
        trust = 0.0
    doubt = ((label - belief).abs() * (known == UNLABELLED)).numpy()
    return Assessment(
        _full_size_mask(result, result.sample.size), entropy(belief).numpy(), trust, _deepest(doubt)
    )


def _full_size_mask(result: Labelled, size: Size) -> np.ndarray:
    """Redrawn from SAM's logits, whose outline is smoother than the label's grid."""
    grid = min(size[0], FINEST_GRID), min(size[1], FINEST_GRID)
    mask = np.zeros(grid, bool)
    for choice in result.choices:
        mask |= (vote_share(choice.votes[None], grid)[0] >= 0.5).cpu().numpy()
    mask = resize(mask.astype(np.uint8) * 255, size) > 127
    known = result.annotation.draw(size)
    return np.where(known == UNLABELLED, mask, known.astype(bool))


def _deepest(doubt: np.ndarray) -> np.ndarray | None:
    """The middle of the widest region that may well be wrong."""
    if doubt.max() < 0.05:
        return None
    depth = np.zeros_like(doubt)
    for level in (0.05, 0.15, 0.3, 0.45):
        depth += distance_to(np.pad(doubt < level, 1, constant_values=True))[1:-1, 1:-1]
    pixel = np.unravel_index(depth.argmax(), depth.shape)
    return to_points(np.array(pixel), size_of(doubt))[0]
