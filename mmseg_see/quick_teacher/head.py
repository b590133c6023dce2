"""The quick teacher's small network, and fitting it."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..sam.layers import linear
from ..utils import hardware
from ..utils.logits import object_log_odds
from .lessons import Lessons

WIDTH, BATCH = 64, 16
CPU = torch.device('cpu')


class Head(nn.Module):
    """Features (N, h, w, C) -> class logits (N, object classes, 2h, 2w)."""

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int, object_classes: int) -> None:
        super().__init__()
        self.register_buffer('mean', torch.zeros(channels))
        self.register_buffer('scale', torch.ones(channels))
        self.reduce = nn.Linear(channels, WIDTH)
        self.classify = nn.Sequential(
            nn.GroupNorm(8, WIDTH),
            nn.GELU(),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(WIDTH, 4 * object_classes, 1),
            nn.PixelShuffle(2),
        )

    def standardised(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale

    def forward(self, standardised: Tensor, dropout: float = 0.0) -> Tensor:
        weight = self.reduce.weight
        if dropout:  # dropping the weights' columns spares a pass over the features
            weight = weight * F.dropout(torch.ones_like(self.mean), dropout)
        return self.classify(
            linear(standardised, weight, self.reduce.bias).permute(0, 3, 1, 2)
        ).float()


def fit_head(features: Sequence[Tensor], lessons: Lessons, steps: int, dropout: float) -> Head:
    """``features`` are (h, w, C) for each image. The head is too small to be worth a GPU."""
    head = Head(features[0].shape[-1], lessons.labels.shape[1])
    head.mean = torch.stack([x.float().mean((0, 1)) for x in features]).mean(0)
    variance = torch.stack([(x - head.mean).square().mean((0, 1)) for x in features]).mean(0)
    head.scale = (variance + 1e-6).rsqrt()
    inputs = [head.standardised(x).bfloat16() for x in features]
    dtype = getattr(torch, hardware.resolve_precision('auto', CPU))
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps, pct_start=0.1)
    for _ in range(steps):
        batch = torch.randperm(len(features))[:BATCH]
        with hardware.autocast('auto', CPU):
            cells = torch.stack([inputs[index] for index in batch.tolist()])
            logits = head(cells.to(dtype), dropout)
        loss = _loss(logits, lessons.labels[batch], lessons.weights[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return head.eval()


def _loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Soft IoU, and half as much cross-entropy."""
    log_total = F.softplus(object_log_odds(logits))
    entropy = (log_total * weights - (logits * labels).sum(1)).sum((1, 2))
    probabilities = torch.exp(logits - log_total[:, None])
    shared = (probabilities * labels).sum((2, 3))
    union = (probabilities * weights[:, None] + labels).sum((2, 3)) - shared
    iou = (shared + 0.1) / (union + 0.1)
    return 1 - iou.mean() + 0.5 * (entropy / weights.sum((1, 2)).clamp(min=1e-6)).mean()
