"""The flips, rotations and scales over which results are fused (Eq. 1-3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..sam import Prompt
from ..utils.errors import InputError, require_choice


class View(NamedTuple):
    """Mirror left to right, then turn anticlockwise, then scale."""

    flip: bool = False
    turns: int = 0
    scale: float = 1.0
    distortion: int = 0  # seeds a strong change of colours; 0 for none

    @property
    def identity(self) -> tuple[object, ...]:
        """For cache keys."""
        return self if self.distortion else self[:3]

    def distort(self, images: Tensor) -> Tensor:
        """uint8 (..., 3, H, W)."""
        if not self.distortion:
            return images
        from .distortions import distort  # torchvision is slow to import

        return distort(images, self.distortion)

    def apply(self, maps: Tensor) -> Tensor:
        """Orient (..., H, W). Scaling is left to whoever knows the target size."""
        return torch.rot90(maps.flip(-1) if self.flip else maps, self.turns, (-2, -1))

    def undo(self, maps: Tensor) -> Tensor:
        maps = torch.rot90(maps, -self.turns, (-2, -1))
        return maps.flip(-1) if self.flip else maps

    def apply_to_image(self, image: np.ndarray) -> np.ndarray:
        """Orient (H, W, ...)."""
        mirrored = image[:, ::-1] if self.flip else image
        return np.ascontiguousarray(np.rot90(mirrored, self.turns))

    def apply_to_points(self, points: np.ndarray) -> np.ndarray:
        """(n, 2) as fractions of the image, so scale does not matter."""
        x, y = points.T
        if self.flip:
            x = 1 - x
        for _ in range(self.turns):
            x, y = y, 1 - x
        return np.stack([x, y], axis=1)

    def apply_to_prompt(self, prompt: Prompt) -> Prompt:
        box, mask = prompt.box, prompt.mask
        return Prompt(
            self.apply_to_points(prompt.foreground),
            self.apply_to_points(prompt.background),
            None if box is None else np.sort(self.apply_to_points(box), axis=0),
            None if mask is None else self.apply_to_image(mask),
        )


# Upright views come first, since a short list takes the head of this one.
_UPRIGHT = [(False, 0), (True, 0), (True, 2), (False, 2)]
_SIDEWAYS = [(False, 1), (True, 3), (True, 1), (False, 3)]
ORIENTATIONS = {
    'all': _UPRIGHT + _SIDEWAYS,
    'flips': _UPRIGHT,
    'rotations': [(False, turns) for turns in range(4)],
    'none': _UPRIGHT[:1],
}


@dataclass(frozen=True)
class Views:
    """Which views to fuse.

    Args:
        count: K, the number of distinct views.
        scales: Scale factors, each combined with each orientation.
        orientations: 'all' (8), 'flips' (4), 'rotations' (4) or 'none'.
        random: Draw anew for each pass. Otherwise the same first ``count`` are
            used, which is what makes SAM's embeddings reusable.
        strong: The share of the views whose colours are strongly distorted too.
    """

    count: int = 1
    scales: Sequence[float] = (1.0,)
    orientations: str = 'all'
    random: bool = False
    strong: float = 0.0

    def __post_init__(self) -> None:
        require_choice('orientations', self.orientations, ORIENTATIONS)
        if not 1 <= self.count <= len(self.choices):
            raise InputError(
                f'{self.count} views were asked for, but these scales and '
                f'orientations give 1 to {len(self.choices)}. Set count too.'
            )

    @property
    def choices(self) -> list[View]:
        return [
            View(flip, turns, float(scale))
            for scale in sorted(self.scales, key=lambda scale: abs(np.log(scale)))
            for flip, turns in ORIENTATIONS[self.orientations]
        ]

    def draw(self, rng: np.random.Generator) -> list[View]:
        choices = self.choices
        order = rng.permutation(len(choices)) if self.random else range(len(choices))
        distorted = round(self.strong * self.count)
        return [
            choices[choice]._replace(distortion=int(choice) + 1 if place < distorted else 0)
            for place, choice in enumerate(order[: self.count])
        ]
