"""What goes into SAM and what comes out.

Coordinates are (x, y) as fractions of the image: (0, 0) is the outer corner of the
top-left pixel and (1, 1) that of the bottom-right one.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from torch import Tensor


@dataclass(frozen=True)
class Prompt:
    """Hints about one object."""

    foreground: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # (n, 2)
    background: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # (m, 2)
    box: np.ndarray | None = None  # (2, 2): top-left, bottom-right
    mask: np.ndarray | None = None  # float32 logits over the image, at any resolution

    @property
    def is_ambiguous(self) -> bool:
        """Whether SAM was trained to answer this with three masks, not one."""
        return len(self.foreground) == 1 and self.box is None and self.mask is None


class Embedding(NamedTuple):
    """An encoded image."""

    features: tuple[Tensor, ...]  # (h, w, C) each: stride 16, then SAM 2's 8 and 4
    extent: tuple[int, int]  # height and width of the image inside SAM's padded square


class Candidates(NamedTuple):
    """SAM's answers to N prompts: its single mask, then its three alternatives."""

    logits: Tensor  # (N, 4, s, s) over the image without padding, s = size / 4
    scores: Tensor  # (N, 4), SAM's estimate of each mask's IoU
