"""How sure a label is: entropy (Eq. 4), its three summaries, pixel weights (Eq. 8)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .label import Label

UNCERTAIN_ENTROPY = 0.9


def entropy(probability: Tensor) -> Tensor:
    """Eq. 4, in bits. Exactly 0 at 0 and 1."""
    p = probability.float()
    tiny = torch.finfo(p.dtype).tiny
    q = 1 - p
    return (p * p.clamp(min=tiny).log2() + q * q.clamp(min=tiny).log2()).neg()


def pixel_weights(label: Tensor) -> Tensor:
    """Eq. 8, for a label that passed Eq. 6."""
    return (1 - entropy(label)).clamp(min=0)


class Uncertainty(NamedTuple):
    """Lower is better in each."""

    absolute: float  # U_a: uncertain pixels over all pixels
    relative: float  # U_r: uncertain pixels over confident foreground pixels
    differential: float  # U_d: mean entropy of the residual to the student

    @classmethod
    def of(cls, label: Label, student: Label | None = None) -> 'Uncertainty':
        """U_d is 0 without the student's probabilities."""
        uncertain = entropy(label.share) > UNCERTAIN_ENTROPY
        doubtful = int(uncertain.count_nonzero())
        confident = int(((label.share > 0.5) & ~uncertain).count_nonzero())
        return cls(
            doubtful / uncertain.numel(),
            doubtful / confident if confident else math.inf,
            0.0 if student is None else float(entropy(label.distance_to(student)).mean()),
        )
