"""SAM's answer for each object, and the label that they make together."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..sam import Prompt
from ..utils.images import Size
from .label import Label
from .selection import Choice
from .targets import Target
from .teachers import resize_logits


@dataclass(frozen=True, eq=False)
class Guess:
    target: Target
    prompts: Sequence[Prompt]
    choice: Choice  # on the CPU

    def share(self, size: Size) -> Tensor:
        """Eq. 3: the share of the views whose mask holds each pixel."""
        return (resize_logits(self.choice.votes[None], size)[0] > 0).float().mean(0)

    def belief(self, size: Size) -> Tensor:
        return resize_logits(self.choice.belief[None, None], size)[0, 0].clamp(0, 1)

    @property
    def logits(self) -> Tensor:
        """(s, s): positive where half the views are, or more."""
        votes = self.choice.votes
        return votes.kthvalue(len(votes) // 2 + 1, 0).values


def largest_first(guesses: Sequence[Guess]) -> list[Guess]:
    """The order to paint in. Where masks overlap, the smaller object lies on the larger."""
    return sorted(guesses, key=lambda guess: -int((guess.logits > 0).sum()))


def flatten(layers: Sequence[tuple[int, Tensor]], size: Size) -> Label:
    """One label from each object's class and share; later objects lie on top."""
    share, classes = Label.blank(size)
    for category, ours in layers:
        wins = (ours > share) | ((ours >= 0.5) & (classes != category))
        share = torch.where(wins, ours, share)
        classes = classes.masked_fill(wins, category)
    return Label(share, classes)
