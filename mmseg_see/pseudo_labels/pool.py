"""The optimal label pool (Eq. 5): which labels each image keeps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..utils.errors import InputError, require_choice
from .label import Label
from .uncertainty import Uncertainty


class Standing(NamedTuple):
    accepted: bool
    uncertainty: Uncertainty


@dataclass(frozen=True)
class PoolRule:
    """Decides where a new label goes.

    Args:
        size: B, the labels kept per image.
        wins: On how many of the metrics a newcomer must be strictly lower to
            replace a label. With 0 it always does.
        metrics: Those compared, of 'absolute', 'relative' and 'differential'.
    """

    size: int = 3
    wins: int = 2
    metrics: Sequence[str] = Uncertainty._fields

    def __post_init__(self) -> None:
        for metric in self.metrics:
            require_choice('A pool metric', metric, Uncertainty._fields)
        if self.size < 1 or not 0 <= self.wins <= len(self.metrics):
            raise InputError(
                f'The pool needs a size of 1 or more, and 0 to {len(self.metrics)} wins.'
            )

    @property
    def needs_student(self) -> bool:
        return self.wins > 0 and 'differential' in self.metrics

    def slot_for(
        self, new: Standing, stored: Sequence[Standing], rng: np.random.Generator
    ) -> int | None:
        """The slot that the newcomer takes, or None."""
        if len(stored) < self.size:
            return len(stored)
        # Passing Eq. 6 outranks the metrics, both ways.
        beaten = [i for i, old in enumerate(stored) if new.accepted > old.accepted] or [
            i
            for i, old in enumerate(stored)
            if new.accepted == old.accepted and self._beats(new.uncertainty, old.uncertainty)
        ]
        return int(rng.choice(beaten)) if beaten else None

    def _beats(self, new: Uncertainty, old: Uncertainty) -> bool:
        return sum(getattr(new, m) < getattr(old, m) for m in self.metrics) >= self.wins

    def update(
        self,
        stored: Sequence[Label],
        new: Label | None,
        standing_of: Callable[[Label], Standing],
        rng: np.random.Generator,
    ) -> tuple[list[Label], list[bool], int | None]:
        """The labels to keep, which of them are accepted, and the newcomer's slot.

        Stored labels are rescored, so that all are held against the same networks.
        """
        labels = list(stored[: self.size])
        standings = [standing_of(label) for label in labels]
        slot = None
        if new is not None:
            standing = standing_of(new)
            slot = self.slot_for(standing, standings, rng)
            if slot is not None:
                labels[slot : slot + 1], standings[slot : slot + 1] = [new], [standing]
        return labels, [standing.accepted for standing in standings], slot
