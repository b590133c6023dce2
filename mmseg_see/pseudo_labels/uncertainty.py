"""How sure a label is: entropy (Eq. 4), its three summaries, pixel weights (Eq. 8)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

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
    def of(cls, label: Tensor, student: Tensor | None = None) -> 'Uncertainty':
        """``label`` and ``student`` are (H, W) probabilities; U_d is 0 without one."""
        uncertain = entropy(label) > UNCERTAIN_ENTROPY
        doubtful = int(uncertain.count_nonzero())
        confident = int(((label > 0.5) & ~uncertain).count_nonzero())
        return cls(
            doubtful / label.numel(),
            doubtful / confident if confident else math.inf,
            0.0 if student is None else float(entropy((label - student).abs()).mean()),
        )
