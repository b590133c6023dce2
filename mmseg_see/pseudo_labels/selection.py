"""Chooses among the four masks that SAM offers for each prompt and view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..sam import Prompt
from ..utils.errors import require_choice
from .constants import MERIT

TRAITS = ('score', 'crispness', 'doubt', 'marks', 'negatives', 'log_area', 'area', 'rim', 'guide')
DISOBEDIENCE = 12.0  # the merit lost by a mask that gets a click wrong, whatever else it has
FLOOD = 0.5  # a mask that covers more of the image's rim loses as much
MOST = 0.6  # and so does one that covers less of the object's marks, or more of the others
LEAST_WEIGHT = 0.02


class Evidence(NamedTuple):
    """What candidates are held against: (s, s) floats at the logits' resolution."""

    on_object: Tensor
    on_background: Tensor
    guide: Tensor | None  # the teacher's mask of the object, or an earlier look's
    clicks: Tensor  # (n, 3) row, column, and 1 on the object or 0 on the background
    is_close_up: bool = False
    crowd: float = 1.0  # the clicks in view, for each on this object


class Choice(NamedTuple):
    """The masks that vote."""

    logits: Tensor  # (n, h, w)
    weights: Tensor  # (n,), which sum to 1
    traits: Tensor  # their weighted means, in the order of TRAITS


@dataclass(frozen=True)
class Selector:
    """Picks the masks that vote.

    Args:
        rule: 'sam' takes SAM's own choice for every prompt, as the paper does.
            'agreement' lets all prompts' candidates vote, each by its merit.
        teacher_weight: The merit of an IoU of 1 with the teacher's mask, if not the fitted one.
        size_weight: Scales the merit that a mask has for its size.
    """

    rule: str = 'sam'
    teacher_weight: float | None = None
    size_weight: float = 1.0

    def __post_init__(self) -> None:
        require_choice('rule', self.rule, ('sam', 'agreement'))

    def __call__(
        self, logits: Tensor, scores: Tensor, prompts: Sequence[Prompt], evidence: Evidence
    ) -> Choice:
        """``logits`` are (views, prompts, 4, s, s), ``scores`` (views, prompts, 4)."""
        if self.rule == 'sam':
            ambiguous = scores.new_tensor([prompt.is_ambiguous for prompt in prompts])
            best = ((1 + scores[..., 1:].argmax(-1)) * ambiguous.long()).flatten()
            rows = torch.arange(len(best), device=best.device)
            logits, scores = logits.flatten(0, 1)[rows, best], scores.flatten(0, 1)[rows, best]
            weights = torch.full_like(scores, 1 / len(scores))
            return Choice(logits, weights, traits_of(logits, scores, evidence).mean(0))
        logits = smoothed(logits.flatten(1, 2))
        traits = traits_of(logits, scores.flatten(1), evidence)
        merit = traits @ traits.new_tensor(self.merit_weights(evidence))
        weights = (merit - penalty(logits, traits, evidence.clicks)).softmax(1).flatten()
        voting = weights > LEAST_WEIGHT
        weights = weights[voting] / weights[voting].sum()
        return Choice(logits.flatten(0, 1)[voting], weights, weights @ traits.flatten(0, 1)[voting])

    def merit_weights(self, evidence: Evidence) -> Sequence[float]:
        weights = dict(zip(TRAITS, MERIT[situation_of(evidence)], strict=True))
        # Among many clicked objects, a large mask is more likely several of them.
        scale = self.size_weight / evidence.crowd**0.5
        weights |= {name: scale * weights[name] for name in ('log_area', 'area')}
        if self.teacher_weight is not None and not evidence.is_close_up:
            weights['guide'] = self.teacher_weight
        return list(weights.values())


def situation_of(evidence: Evidence) -> str:
    return 'alone' if evidence.guide is None else 'close_up' if evidence.is_close_up else 'taught'


def smoothed(logits: Tensor) -> Tensor:
    """Where SAM is unsure, its logits form a checkerboard."""
    padded = F.pad(logits, (1, 1, 1, 1), mode='replicate')
    rows = padded[..., :-2, :] + 2 * padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16


def traits_of(logits: Tensor, scores: Tensor, evidence: Evidence) -> Tensor:
    """(..., len(TRAITS)): what tells the object that was meant from a part or a flood.

    SAM's own score says how clean a mask is, and favours small parts.
    """
    masks = (logits > 0).float()
    area = masks.mean((-2, -1))
    firm, loose = ((logits > level).sum((-2, -1)) for level in (1, -1))
    crispness = firm / loose.clamp(min=1)
    traits = [
        scores,
        crispness,
        -(scores.clamp(min=0) * crispness + 0.02).log(),
        _covered(masks, evidence.on_object),
        _covered(masks, evidence.on_background),
        (area + 1e-4).log(),
        area,
        _rim(masks),
        torch.zeros_like(area) if evidence.guide is None else soft_iou(masks, evidence.guide),
    ]
    return torch.stack(traits, -1)


def penalty(logits: Tensor, traits: Tensor, clicks: Tensor) -> Tensor:
    """For a flood, for missing the strokes, and for each wrong click, be it by a pinhole."""
    rim, marks, negatives = (traits[..., TRAITS.index(x)] for x in ('rim', 'marks', 'negatives'))
    wrong = (rim > FLOOD).float() + (marks < MOST) + (negatives > MOST)
    for row, column, on_object in clicks.tolist():
        reach = 1 if on_object else 2
        near = logits[
            ..., max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1
        ]
        share = (near > 0).float().mean((-2, -1))
        wrong += share == 0 if on_object else share > 0.5
    return DISOBEDIENCE * wrong


def with_logits(choice: Choice, logits: Tensor) -> Choice:
    """The same vote over changed masks, whose size and rim are measured anew."""
    masks, traits = (logits > 0).float(), choice.traits.clone()
    traits[TRAITS.index('area')] = choice.weights @ masks.mean((-2, -1))
    traits[TRAITS.index('rim')] = choice.weights @ _rim(masks)
    return Choice(logits, choice.weights, traits)


def _rim(masks: Tensor) -> Tensor:
    """The share of the image's edge that they cover."""
    edges = [masks[..., 1, :], masks[..., -2, :], masks[..., 1], masks[..., -2]]
    return torch.cat(edges, -1).mean(-1)


def _covered(masks: Tensor, marks: Tensor) -> Tensor:
    return masks.flatten(-2) @ marks.flatten() / marks.sum().clamp(min=1e-6)


def soft_iou(masks: Tensor, reference: Tensor) -> Tensor:
    """IoU of each of (..., H, W) with one (H, W)."""
    shared = masks.flatten(-2) @ reference.flatten()
    return shared / (masks.sum((-2, -1)) + reference.sum() - shared).clamp(min=1e-6)
