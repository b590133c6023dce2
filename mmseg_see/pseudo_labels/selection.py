"""Chooses among the four masks that SAM offers for each prompt and view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..sam import Prompt
from ..utils.errors import require_choice


class Evidence(NamedTuple):
    """What candidates are held against: (s, s) floats at the logits' resolution."""

    on_object: Tensor
    on_background: Tensor
    teacher: Tensor | None


class Choice(NamedTuple):
    votes: Tensor  # (n, s, s) logits of the chosen masks
    belief: Tensor  # (s, s): all candidates, weighted by how nearly they were chosen


@dataclass(frozen=True)
class Selector:
    """Picks the masks that vote.

    Args:
        rule: 'sam' takes SAM's own choice for every prompt, as the paper does.
            'agreement' takes, in each view, the one mask of most merit among all
            prompts' candidates.
        teacher_weight: The merit of an IoU of 1 with the teacher's mask.
    """

    rule: str = 'sam'
    teacher_weight: float = 20.0

    def __post_init__(self) -> None:
        require_choice('rule', self.rule, ('sam', 'agreement'))

    def __call__(
        self, logits: Tensor, scores: Tensor, prompts: Sequence[Prompt], evidence: Evidence
    ) -> Choice:
        """``logits`` are (views, prompts, 4, s, s), ``scores`` (views, prompts, 4)."""
        if self.rule == 'sam':
            ambiguous = scores.new_tensor([prompt.is_ambiguous for prompt in prompts])
            best = (1 + scores[..., 1:].argmax(-1)) * ambiguous.long()
            votes = _take(logits.flatten(0, 1), best.flatten())
            return Choice(votes, (votes > 0).float().mean(0))
        logits = logits.flatten(1, 2)
        merit = self.merit(logits, scores.flatten(1), evidence)
        belief = torch.tensordot(merit.softmax(1), (logits > 0).float(), 2) / len(logits)
        return Choice(_take(logits, merit.argmax(1)), belief)

    def merit(self, logits: Tensor, scores: Tensor, evidence: Evidence) -> Tensor:
        """How likely each of (..., s, s) is to be the object that was meant.

        SAM's score says how clean a mask is, and favours small parts. An object is
        rather the largest crisp mask that obeys the marks and does not spill over
        the image. The weights are rounded from a fit described in docs/accuracy.md.
        """
        masks = (logits > 0).float()
        area = masks.mean((-2, -1))
        rim = [masks[..., 1, :], masks[..., -2, :], masks[..., 1], masks[..., -2]]
        firm, loose = ((logits > level).count_nonzero((-2, -1)) for level in (1, -1))
        merit = (
            2 * scores
            + 7 * firm / loose.clamp(min=1)
            + 4 * _covered(masks, evidence.on_object)
            - 6 * _covered(masks, evidence.on_background)
            + 3 * (area + 1e-4).log()
            - 7 * area
            - 6 * torch.cat(rim, -1).mean(-1)
        )
        if evidence.teacher is not None:
            merit += self.teacher_weight * soft_iou(masks, evidence.teacher)
        return merit


def _take(rows: Tensor, columns: Tensor) -> Tensor:
    return rows[torch.arange(len(rows), device=rows.device), columns]


def _covered(masks: Tensor, marks: Tensor) -> Tensor:
    return masks.flatten(-2) @ marks.flatten() / marks.sum().clamp(min=1e-6)


def soft_iou(masks: Tensor, reference: Tensor) -> Tensor:
    """IoU of each of (..., H, W) with one (H, W)."""
    shared = masks.flatten(-2) @ reference.flatten()
    return shared / (masks.sum((-2, -1)) + reference.sum() - shared).clamp(min=1e-6)
