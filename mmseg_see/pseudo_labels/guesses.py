"""The answer for each object, and the label that they make together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..sam import Prompt
from ..utils.images import Size, resize_labels, size_of
from ..utils.regions import bounding_window
from . import windows
from .label import Label
from .selection import TRAITS, Choice
from .targets import Target
from .teachers import resize_logits


@dataclass(frozen=True, eq=False)
class Guess:
    """One object's masks, which cover ``window``. The target is in the whole image's frame."""

    target: Target
    prompts: Sequence[Prompt]
    choice: Choice  # on the CPU
    window: np.ndarray = field(default_factory=lambda: windows.WHOLE)
    is_traced: bool = False  # the mask is the tracer's, not SAM's

    @cached_property
    def belief(self) -> np.ndarray:
        """(h, w): the probability of the object."""
        return torch.tensordot(self.choice.weights, self.choice.logits.sigmoid(), 1).numpy()

    @cached_property
    def extent(self) -> np.ndarray | None:
        """The mask's box, as fractions of the image; None if it is empty."""
        mask = self.belief >= 0.5
        box = windows.as_box(bounding_window(mask), size_of(mask))
        return windows.out_of(box, self.window) if mask.any() else None

    @cached_property
    def area(self) -> float:
        """As a share of the image."""
        return float((self.belief >= 0.5).mean() * np.prod(self.window[1] - self.window[0]))

    def trait(self, name: str) -> float:
        return float(self.choice.traits[TRAITS.index(name)])

    def share(self, size: Size) -> Tensor:
        """Eq. 3: the share of the vote that each pixel of the label has."""
        if self.window is windows.WHOLE:
            masks = resize_logits(self.choice.logits[None], size)[0] > 0
            return torch.tensordot(self.choice.weights, masks.float(), 1).clamp(max=1)
        masks = (self.choice.logits > 0).float()
        votes = torch.tensordot(self.choice.weights, masks, 1).clamp(max=1).numpy()
        share = windows.resample(votes, self.window, windows.WHOLE, size)
        # An object that is smaller than a pixel of the label still has its marks.
        return torch.from_numpy(np.maximum(share, resize_labels(self.target.marks, size)))


def largest_first(guesses: Sequence[Guess]) -> list[Guess]:
    """The order to paint in. Where masks overlap, the smaller object lies on the larger."""
    return sorted(guesses, key=lambda guess: -guess.area)


def flatten(guesses: Sequence[Guess], size: Size) -> Label:
    """One label of all; later objects lie on top."""
    share, classes = Label.blank(size)
    for guess in guesses:
        ours, category = guess.share(size), guess.target.category
        wins = (ours > share) | ((ours >= 0.5) & (classes != category))
        share = torch.where(wins, ours, share)
        classes = classes.masked_fill(wins, category)
    return Label(share, classes)
