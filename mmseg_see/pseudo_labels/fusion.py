"""Multi-augmentation result fusion on the teacher's side (Eq. 1 and 2)."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.images import Size, resize
from .views import View

# RGB uint8 (N, 3, H, W) -> object logits (N, H, W), on the model's device.
Predictor = Callable[[Tensor], Tensor]


def network_inputs(image: np.ndarray, size: Size, scales: Sequence[float]) -> dict[float, Tensor]:
    """The image at each scale of the network's input size, as (3, H, W)."""
    sizes = {s: (round(size[0] * s), round(size[1] * s)) for s in {1.0, *scales}}
    return {
        scale: torch.from_numpy(resize(image, scaled)).permute(2, 0, 1)
        for scale, scaled in sizes.items()
    }


def vote_share(logits: Tensor, size: Size) -> Tensor:
    """(N, V, h, w) -> (N, H, W): the share of the V masks that hold each pixel."""
    if logits.shape[-2:] != size:
        shrinks = logits.shape[-1] > size[1]
        logits = F.interpolate(logits, size, mode='bilinear', antialias=shrinks)
    return (logits > 0).sum(1) / logits.shape[1]


def fuse_views(
    predict: Predictor, inputs: Sequence[dict[float, Tensor]], views: Sequence[View]
) -> Tensor:
    """The coarse masks (N, H, W) of N images."""
    size = inputs[0][1.0].shape[1], inputs[0][1.0].shape[2]
    alike = defaultdict(list)  # views that can share a batch
    for view in views:
        alike[view.scale, size[0] != size[1] and view.turns % 2].append(view)
    votes = []
    for (scale, _), group in alike.items():
        images = torch.stack([scaled[scale] for scaled in inputs])
        logits = predict(torch.cat([view.apply(view.distort(images)) for view in group]))
        parts = zip(group, logits.chunk(len(group)), strict=True)
        upright = torch.stack([view.undo(part) for view, part in parts], dim=1)
        votes.append((vote_share(upright, size) * len(group)).round())
    return torch.stack(votes).sum(0) / len(views)
