"""What the labeller needs of a teacher, and a trained network as one (Eq. 1 and 2)."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.images import Size, resize
from ..utils.input_size import InputSize
from ..utils.logits import class_probabilities, object_log_odds
from .label import Label
from .photo import Photo
from .views import View

# RGB uint8 (N, 3, H, W) -> each object class's logit over the background's (N, K, H, W).
Network = Callable[[Tensor], Tensor]


class Teacher(Protocol):
    def prepare(self, photo: Photo) -> Any:
        """The input for one image. It runs in a thread, ahead of the model."""

    def __call__(self, inputs: Sequence[Any]) -> list[Label]:
        """A coarse mask for each."""


@dataclass(frozen=True)
class VotingNetwork:
    """A network whose views of an image vote."""

    network: Network
    size: Size  # of its maps
    views: Sequence[View]
    input_size: InputSize | None = None  # by default that of its maps

    def prepare(self, photo: Photo) -> dict[float, Tensor]:
        size = self.input_size(photo.size) if self.input_size else self.size
        return {view.scale: _scaled(photo, size, view.scale) for view in self.views}

    def __call__(self, inputs: Sequence[dict[float, Tensor]]) -> list[Label]:
        by_shape = groupby(inputs, lambda scaled: [x.shape for x in scaled.values()])
        return [label for _, batch in by_shape for label in self._vote(list(batch))]

    def _vote(self, inputs: Sequence[dict[float, Tensor]]) -> list[Label]:
        alike = defaultdict(list)  # views that can share a batch
        for view in self.views:
            _, height, width = inputs[0][view.scale].shape
            alike[view.scale, height != width and view.turns % 2].append(view)
        votes = []
        for (scale, _), group in alike.items():
            images = torch.stack([scaled[scale] for scaled in inputs])
            logits = self.network(torch.cat([view.apply(view.distort(images)) for view in group]))
            for view, part in zip(group, logits.chunk(len(group)), strict=True):
                votes.append(_one_hot(resize_logits(view.undo(part), self.size)))
        return [Label.of(shares) for shares in torch.stack(votes).sum(0).cpu() / len(votes)]


@dataclass(frozen=True)
class SoftNetwork:
    """A network's probabilities on the plain image, as U_d needs the student's."""

    network: Network
    size: Size

    def prepare(self, photo: Photo) -> Tensor:
        return _scaled(photo, self.size, 1)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Label]:
        logits = self.network(torch.stack(list(inputs)))
        return [Label.of(shares) for shares in class_probabilities(logits).cpu()]


def resize_logits(logits: Tensor, size: Size) -> Tensor:
    """(N, C, h, w) -> (N, C, H, W)."""
    if logits.shape[-2:] == size:
        return logits
    return F.interpolate(logits, size, mode='bilinear', antialias=logits.shape[-1] > size[1])


def _scaled(photo: Photo, size: Size, scale: float) -> Tensor:
    scaled = round(size[0] * scale), round(size[1] * scale)
    return torch.from_numpy(resize(photo.pixels, scaled)).permute(2, 0, 1)


def _one_hot(logits: Tensor) -> Tensor:
    return (logits == logits.amax(1, keepdim=True)) & (object_log_odds(logits) > 0)[:, None]
