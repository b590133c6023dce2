"""Small blocks that the neck and the head share."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from mmcv.cnn import ConvModule
from torch import Tensor, nn

Config = dict[str, Any]
BATCH_NORM: Config = {'type': 'BN'}


def resize_to(x: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    if tuple(x.shape[-2:]) == tuple(size):
        return x
    return F.interpolate(x, tuple(size), mode='bilinear', align_corners=align_corners)


def init_by_fan_in(network: nn.Module) -> None:
    """Give each ``ConvModule`` torch's own initial weights in place of MMCV's.

    MMCV scales them by the outputs, so a layer from 2048 channels to 64 starts 14 times
    as large. Before a norm only the direction counts, and Adam's steps of a fixed
    length turn it 14 times as slowly.
    """
    for module in network.modules():
        if isinstance(module, ConvModule):
            module.conv.reset_parameters()


class ChannelAttention(nn.Module):
    """Squeeze and excitation."""

    def __init__(self, channels: int, reduction: int = 4) -> None:
        super().__init__()
        hidden = max(1, channels // reduction)
        self.excite = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(x.mean((2, 3)))[:, :, None, None]
