"""R-Net: reduces a backbone stage to a few channels through dilated branches."""

from collections.abc import Sequence
from functools import partial

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from ..layers import Config


class RNet(nn.Module):
    """Each branch opens with a 1x1 convolution; they and the skip's run as one."""

    def __init__(
        self, in_channels: int, channels: int, reaches: Sequence[int], norm_cfg: Config
    ) -> None:
        super().__init__()
        conv = partial(ConvModule, norm_cfg=norm_cfg, act_cfg=None)
        self.channels = channels
        self.entry = conv(in_channels, channels * (len(reaches) + 2), 1)
        self.branches = nn.ModuleList(
            nn.Sequential(
                conv(channels, channels, (1, reach), padding=(0, reach // 2)),
                conv(channels, channels, (reach, 1), padding=(reach // 2, 0)),
                conv(channels, channels, 3, padding=reach, dilation=reach),
            )
            for reach in reaches
        )
        self.merge = conv(channels * (len(reaches) + 1), channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        skip, direct, *entries = self.entry(x).split(self.channels, dim=1)
        branches = [b(entry) for b, entry in zip(self.branches, entries, strict=True)]
        return (self.merge(torch.cat([direct, *branches], dim=1)) + skip).relu_()
