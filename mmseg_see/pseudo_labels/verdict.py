"""Whether a label may enter the pool, and whether it may train the student."""

from dataclasses import dataclass
from enum import Enum

import torch
from torch import Tensor

from ..annotations import BACKGROUND, FOREGROUND, UNLABELLED
from .selection import soft_iou
from .uncertainty import Uncertainty


class Verdict(Enum):
    ACCEPTED = 'the views agree'
    UNCERTAIN = 'the views disagree'
    OFF_TEACHER = 'it disagrees with the teacher'
    OFF_ANNOTATION = 'it contradicts the annotation'
    EMPTY = 'it is empty'
    NO_PROMPT = 'there is no object to prompt with'

    @property
    def is_admissible(self) -> bool:
        """An empty or plainly wrong mask is perfectly sure, and would never leave."""
        return self in (Verdict.ACCEPTED, Verdict.UNCERTAIN, Verdict.OFF_TEACHER)


@dataclass(frozen=True)
class Judge:
    """Image-level selection.

    Args:
        tau_a: Eq. 6's bound on absolute uncertainty, or None for no bound.
        tau_r: Its bound on relative uncertainty, likewise.
        min_agreement: The share of the object marks, and of the background marks,
            that SAM's mask must get right.
        min_teacher_iou: The IoU with the teacher's mask that a label needs.
    """

    tau_a: float | None = 0.1
    tau_r: float | None = 0.5
    min_agreement: float = 0.6
    min_teacher_iou: float = 0.0

    def admit(self, label: Tensor, marks: Tensor) -> Verdict | None:
        """The reason to turn away SAM's raw ``label``, if there is one."""
        mask = label >= 0.5
        if not mask.any():
            return Verdict.EMPTY
        for value in (FOREGROUND, BACKGROUND):
            right = mask[marks == value] == bool(value)
            if right.count_nonzero() < self.min_agreement * right.numel():
                return Verdict.OFF_ANNOTATION
        return None

    def rate(self, label: Tensor, coarse: Tensor | None) -> Verdict:
        uncertainty = Uncertainty.of(label)
        bounds = (self.tau_a, self.tau_r)
        if any(b is not None and u >= b for u, b in zip(uncertainty, bounds, strict=False)):
            return Verdict.UNCERTAIN
        if coarse is not None and soft_iou(label, coarse) < self.min_teacher_iou:
            return Verdict.OFF_TEACHER
        return Verdict.ACCEPTED


def overrule(label: Tensor, known: Tensor) -> Tensor:
    """The annotation wins wherever it speaks."""
    return torch.where(known == UNLABELLED, label, known.to(label.dtype))
