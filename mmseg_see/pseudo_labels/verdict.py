"""Whether a label may enter the pool, and whether it may train the student."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from ..annotations import UNLABELLED
from .label import Label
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
        min_agreement: The share of each class's marks, the background's too,
            that SAM's mask must get right.
        min_teacher_iou: The IoU with the teacher's mask that a label needs.
        min_trust: The trust from which ``label`` lists a mask as accepted.
    """

    tau_a: float | None = 0.1
    tau_r: float | None = 0.5
    min_agreement: float = 0.6
    min_teacher_iou: float = 0.0
    min_trust: float = 0.72

    def refusal(self, label: Label, marks: np.ndarray) -> Verdict | None:
        """The reason to turn away SAM's raw ``label``, if there is one."""
        decided = label.decided()
        if not decided.any():
            return Verdict.EMPTY
        return None if self.obeys(decided, marks) else Verdict.OFF_ANNOTATION

    def obeys(self, decided: np.ndarray, marks: np.ndarray) -> bool:
        """Whether a label map gets enough of each class's marks right."""
        marked = marks != UNLABELLED
        wanted, given = marks[marked], decided[marked]
        counts = np.bincount(wanted)
        right = np.bincount(wanted[wanted == given], minlength=len(counts))
        return bool((right >= self.min_agreement * counts).all())

    def rate(self, label: Label, coarse: Label | None) -> Verdict:
        uncertainty = Uncertainty.of(label)
        bounds = (self.tau_a, self.tau_r)
        if any(b is not None and u >= b for u, b in zip(uncertainty, bounds, strict=False)):
            return Verdict.UNCERTAIN
        if coarse is not None and label.iou(coarse) < self.min_teacher_iou:
            return Verdict.OFF_TEACHER
        return Verdict.ACCEPTED
